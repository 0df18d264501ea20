package dev.headroom.store.internal;

/** The parts that decide what moves and when, wired together over the {@link Tiers}. */
final class Mechanisms {
  final Tiers tiers;
  final Admission admission;
  final Deduplicator deduplicator;
  final Ingest ingest;
  final WritePreparation writePreparation;
  final WritePreparation.SlowRunner slowForCaller;
  final Loader loader;
  final Outlook outlook;
  final Evictor evictor;
  final Prefetcher prefetcher;
  final Placer placer;

  Mechanisms(Tiers tiers, StoreSettings settings) {
    this.tiers = tiers;
    admission = new Admission(tiers);
    deduplicator = new Deduplicator(tiers, settings.deduplication());
    ingest = new Ingest(tiers);
    writePreparation = new WritePreparation(tiers, ingest);
    slowForCaller = tiers::runForCaller;
    loader = new Loader(tiers, deduplicator);
    outlook = new Outlook(settings.eviction(), tiers.device);
    evictor = new Evictor(tiers, outlook);
    prefetcher = new Prefetcher(tiers, evictor, loader, outlook);
    placer = new Placer(tiers, evictor);
  }
}

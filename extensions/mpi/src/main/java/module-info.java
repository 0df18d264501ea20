import org.jspecify.annotations.NullMarked;

/** Provides the {@code mpi} collectives. It needs native access. */
@NullMarked
module dev.headroom.mpi {
  requires transitive dev.headroom;
  requires static org.jspecify;

  exports dev.headroom.mpi;

  provides dev.headroom.shard.Collectives with
      dev.headroom.mpi.MpiCollectives;
}

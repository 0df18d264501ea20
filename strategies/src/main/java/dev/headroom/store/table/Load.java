package dev.headroom.store.table;

import dev.headroom.space.Span;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A worker's errand: to bring neighbouring blocks of one page, or of the source, into a frame. */
public final class Load {
  private final Frame frame;
  private final Span span;
  private boolean isOver;
  private @Nullable RuntimeException failure;

  Load(Frame frame, Span span) {
    this.frame = frame;
    this.span = span;
  }

  public Frame frame() {
    return frame;
  }

  public Span span() {
    return span;
  }

  /** The blocks that still wait for it. One that is overwritten meanwhile no longer does. */
  public List<Block> blocks() {
    return frame.body.blocksIn(span).stream().filter(block -> block.load == this).toList();
  }

  public boolean isOver() {
    return isOver;
  }

  public @Nullable RuntimeException failure() {
    return failure;
  }

  /** Leaves the blocks that it has not brought as they were. */
  public void callOff() {
    blocks().forEach(block -> block.load = null);
  }

  void end(@Nullable RuntimeException thrown) {
    callOff();
    isOver = true;
    failure = thrown;
  }
}

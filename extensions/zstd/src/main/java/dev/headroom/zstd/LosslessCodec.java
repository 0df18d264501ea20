package dev.headroom.zstd;

import com.github.luben.zstd.ZstdException;
import dev.headroom.api.DataException;
import dev.headroom.api.ElementType;
import dev.headroom.codec.Codec;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;

/**
 * The {@code lossless} codec: zstd on each byte of the elements apart, since the exponents of
 * floats compress and their fractions do not. Any thread may call it. It loads zstd on first use,
 * and its native memory is freed once it is unreachable.
 */
public final class LosslessCodec implements Codec {
  private static final Cleaner CLEANER = Cleaner.create();

  private final Workspaces workspaces;

  /** For {@link java.util.ServiceLoader}. */
  public LosslessCodec() {
    this(new Workspaces());
  }

  LosslessCodec(Workspaces workspaces) {
    this.workspaces = workspaces;
    CLEANER.register(this, workspaces::closeIdle);
  }

  @Override
  public String name() {
    return "lossless";
  }

  @Override
  public boolean isLossless() {
    return true;
  }

  @Override
  public boolean supports(ElementType type) {
    return true;
  }

  @Override
  public long encode(ElementType type, MemorySegment plain, MemorySegment target) {
    Workspace workspace = take();
    try {
      return workspace.encode(planeCount(type), plain, target);
    } finally {
      giveBack(workspace);
    }
  }

  @Override
  public void decode(ElementType type, MemorySegment encoded, MemorySegment plain) {
    Workspace workspace = take();
    try {
      workspace.decode(planeCount(type), encoded, plain);
    } catch (ZstdException e) {
      throw new DataException("A losslessly encoded piece is damaged: " + e.getMessage(), e);
    } finally {
      giveBack(workspace);
    }
  }

  // An Error would end one of the store's threads, where an exception reaches the caller.
  private Workspace take() {
    try {
      return workspaces.take();
    } catch (LinkageError e) {
      throw new IllegalStateException(
          "The lossless codec cannot load zstd (%s). Use a zstd-jni jar for this platform, or another codec"
              .formatted(e),
          e);
    }
  }

  private void giveBack(Workspace workspace) {
    try {
      workspaces.giveBack(workspace);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private static int planeCount(ElementType type) {
    return switch (type.blockBytes()) {
      case 2, 4, 8 -> type.blockBytes();
      default -> 1;
    };
  }
}

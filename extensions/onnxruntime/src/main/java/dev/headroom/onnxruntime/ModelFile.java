package dev.headroom.onnxruntime;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A model in a form from which the engine puts all weights in its allocator's memory.
 *
 * <p>From an ONNX file, the CPU provider puts only those there that it repacks, and keeps the rest
 * where it parsed them. From its own format it allocates all, so the model is converted first.
 */
record ModelFile(Path path, boolean isOrtFormat, boolean isTemporary) implements AutoCloseable {
  private static final System.Logger LOG = System.getLogger(ModelFile.class.getName());

  /** That format holds 2 GiB, and optimising may add a little. */
  private static final long LARGEST_CONVERTED_BYTES = 1_900L << 20;

  private static final int MAGIC_OFFSET = 4;
  private static final MemorySegment ORT_MAGIC =
      MemorySegment.ofArray("ORTM".getBytes(StandardCharsets.US_ASCII));

  static ModelFile prepare(Path model, Provider provider, OnnxSession.Options own)
      throws OrtException {
    try (Arena arena = Arena.ofConfined();
        FileChannel file = FileChannel.open(model)) {
      MemorySegment bytes = file.map(FileChannel.MapMode.READ_ONLY, 0, file.size(), arena);
      boolean isOrt =
          bytes.byteSize() > MAGIC_OFFSET + ORT_MAGIC.byteSize()
              && bytes.asSlice(MAGIC_OFFSET, ORT_MAGIC.byteSize()).mismatch(ORT_MAGIC) < 0;
      if (isOrt || provider != Provider.CPU) {
        return new ModelFile(model, isOrt, false);
      }
      long size = bytes.byteSize();
      for (String location : ExternalData.locationsIn(bytes)) {
        size += Files.size(model.resolveSibling(location));
      }
      if (size <= LARGEST_CONVERTED_BYTES) {
        return convert(model, own);
      }
      LOG.log(
          System.Logger.Level.WARNING,
          "%s has %s, too much to convert, so its region gets only the weights that are repacked"
              .formatted(model, new ByteSize(size)));
      return new ModelFile(model, false, false);
    } catch (IOException e) {
      throw new DataException("Cannot open the model %s: %s".formatted(model, e), e);
    }
  }

  private static ModelFile convert(Path model, OnnxSession.Options own)
      throws IOException, OrtException {
    ModelFile converted = new ModelFile(Files.createTempFile("headroom-", ".ort"), true, true);
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      own.configure(options);
      // It would warn that the result suits only this machine.
      options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_ERROR);
      options.addConfigEntry("session.disable_prepacking", "1");
      options.addConfigEntry("session.use_env_allocators", "0");
      options.addConfigEntry("session.save_model_format", "ORT");
      options.setOptimizedModelFilePath(converted.path.toString());
      OrtEnvironment.getEnvironment().createSession(model.toString(), options).close();
      return converted;
    } catch (Throwable e) {
      converted.close();
      throw e;
    }
  }

  /** Tells the engine its format, which that would guess from its name. */
  void describe(OrtSession.SessionOptions options) throws OrtException {
    options.addConfigEntry("session.load_model_format", isOrtFormat ? "ORT" : "ONNX");
  }

  /** As {@link OrtFormat#mayHoldObjects}, once the engine has taken it. True if that is unknown. */
  boolean mayHoldObjects() {
    try (Arena arena = Arena.ofConfined();
        FileChannel file = FileChannel.open(path)) {
      return !isOrtFormat
          || OrtFormat.mayHoldObjects(
              file.map(FileChannel.MapMode.READ_ONLY, 0, file.size(), arena));
    } catch (IOException | IndexOutOfBoundsException _) {
      return true;
    }
  }

  @Override
  public void close() {
    if (isTemporary && !path.toFile().delete()) {
      LOG.log(System.Logger.Level.WARNING, "Could not delete " + path);
    }
  }
}

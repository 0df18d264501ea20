package dev.headroom.safetensors;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Tensor;
import dev.headroom.store.Sink;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test a folder and a runtime with small budgets. */
abstract class OnHost {
  @TempDir Path folder;
  Headroom headroom;
  Scope scope;
  Saver saver;

  static Headroom openRuntime() {
    return Headroom.builder()
        .backend("host")
        .deviceBudget(ByteSize.ofMebibytes(8))
        .hostBudget(ByteSize.ofMebibytes(16))
        .open();
  }

  @BeforeEach
  void open() {
    headroom = openRuntime();
    scope = headroom.newScope("model");
    saver = Safetensors.saver(headroom.store());
  }

  @AfterEach
  void close() {
    headroom.close();
  }

  byte[] read(Tensor tensor) {
    byte[] bytes = new byte[(int) tensor.byteSize()];
    headroom.store().copyOut(tensor, Sink.of(bytes)).join();
    return bytes;
  }

  Map<String, Tensor> reopen(Path path) {
    return Safetensors.open(path, headroom.newScope("reopened"));
  }
}

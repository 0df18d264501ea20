package dev.headroom.gpt2;

import dev.headroom.gpt2.kernel.Kernels;
import java.util.List;

/** The backends that GPT-2 has kernels for. Any thread may ask. */
public final class SupportedBackends {
  private SupportedBackends() {}

  /** Their names, in the order in which to look for a GPU. */
  public static List<String> names() {
    return Kernels.BACKENDS;
  }

  /**
   * Tells before a device is opened whether a model would refuse it.
   *
   * @throws dev.headroom.api.BackendUnavailableException if there are no kernels for the backend
   */
  public static void require(String name) {
    Kernels.checkBackend(name);
  }
}

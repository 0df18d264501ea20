package dev.headroom.it.cuda;

import static jcuda.driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.backend.cuda.Cuda;
import dev.headroom.cli.link.LinkRates;
import jcuda.driver.CUcontext;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CudaLinkRatesTest extends StandInFixture {
  /** The calls that are skipped are the runtime's own. */
  @ParameterizedTest
  @CsvSource({"cuMemAlloc, 0", "cuMemHostAlloc, 1"})
  void aRawCopyThatCannotStartLeavesNoContextOrMemory(String function, int skipped) {
    long handles = driver.liveHandles();
    driver.inject(function, skipped, CUDA_ERROR_OUT_OF_MEMORY);
    assertThatThrownBy(() -> LinkRates.measure(Cuda.backend(), 0))
        .hasMessageContaining("raw CUDA copies");
    assertThat(currentContext()).isEqualTo(new CUcontext());
    assertThat(driver.liveHandles()).isEqualTo(handles);
  }
}

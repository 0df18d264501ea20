package dev.headroom;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.OutOfBudgetException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RestartAdviceTest {
  private static final Pattern FOR_NEW_RUN = Pattern.compile("A new run .*: try (.*) or more");

  private record Refusal(int request, OutOfBudgetException cause) {}

  @ParameterizedTest
  @ValueSource(ints = {4, 32, 64})
  void aNewRunAtTheAdvisedBudgetGetsPastTheRefusedRequest(int mebibytes) {
    for (int seed = 0; seed < 12; seed++) {
      Refusal refusal = run(seed, ByteSize.ofMebibytes(mebibytes), Integer.MAX_VALUE).orElseThrow();
      Matcher advice = FOR_NEW_RUN.matcher(refusal.cause().summary());
      ByteSize budget =
          advice.find()
              ? ByteSize.parse(advice.group(1))
              : new ByteSize(refusal.cause().sufficientBytes().orElseThrow());
      assertThat(run(seed, budget, refusal.request())).as("seed %d", seed).isEmpty();
    }
  }

  /** Allocates and frees buffers whose sizes span seven doublings. */
  private static Optional<Refusal> run(int seed, ByteSize budget, int lastRequest) {
    Random random = new Random(7919L * seed);
    try (Headroom headroom =
        Headroom.builder()
            .backend("host")
            .deviceBudget(budget)
            .hostBudget(ByteSize.ofMebibytes(1))
            .open()) {
      Scope scope = headroom.newScope("scope");
      DeviceStream stream = headroom.device().newStream();
      List<Buffer> live = new ArrayList<>();
      int largest = 19 + random.nextInt(7);
      for (int request = 0; request <= lastRequest; request++) {
        if (!live.isEmpty() && random.nextInt(5) < 2) {
          live.remove(random.nextInt(live.size())).close();
        }
        try {
          live.add(scope.buffer((long) Math.pow(2, largest - 7 * random.nextDouble()), stream));
        } catch (OutOfBudgetException e) {
          return Optional.of(new Refusal(request, e));
        }
      }
      return Optional.empty();
    }
  }
}

package dev.headroom.cli.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.cli.Outcome;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PlanCommandTest {
  private static final Path CHAINS = Path.of("../../data/chains");
  private static final String HEADER = "stage,name,forward_flops,output_bytes,saved_bytes\n";
  private static final String CLEAN =
      HEADER + "1,a,1000000,1024,2000000\n2,b,2500,20,200\n3,c,4,5,50\n";

  @TempDir Path folder;

  private static Outcome plan(Path chain, String options) {
    return Outcome.of("plan", chain, options);
  }

  private Path file(String text) throws IOException {
    return Files.writeString(folder.resolve("chain.csv"), text);
  }

  @ParameterizedTest
  @CsvSource({
    "resnet50,70,0.14", "resnet50,50,0.29", "resnet50,35,0.45", "resnet50,25,0.70",
    "gpt2,70,0.20", "gpt2,50,0.34", "gpt2,35,0.46", "gpt2,25,0.62"
  })
  void optimalRepeatsLittleOfRealNetworks(String name, int percent, double most) {
    Path chain = CHAINS.resolve(name + ".csv");
    Outcome none = plan(chain, "--json --policy none");
    Outcome optimal = plan(chain, "--json --policy optimal --budget " + percent + "%");
    assertThat(optimal.figure("peak_bytes"))
        .isLessThanOrEqualTo(none.figure("peak_bytes") * percent / 100);
    assertThat((double) optimal.figure("forward_flops") / none.figure("forward_flops"))
        .isBetween(1.0, 1 + most);
  }

  @Test
  void scratchCountsOnlyWhileItsStageRuns() throws IOException {
    Path chain =
        file("forward_flops,output_bytes,saved_bytes,scratch_bytes\n1,10,100,1000\n2,20,200,\n");
    Outcome none = plan(chain, "--json --policy none");
    assertThat(none.figure("peak_bytes")).isEqualTo(1110);
    assertThat(none.out()).contains("\"forward_flops\": 3,");
    assertThat(none.json().getAsJsonArray("steps").get(0).toString())
        .isEqualTo("{\"op\":\"record\",\"stage\":1}");
    assertThat(plan(chain, "--policy none").out()).contains("record 1-2, backward 2-1");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "--policy optimal",
        "--policy every:3",
        "--policy dynamic",
        "--policy auto",
        "--json"
      })
  void aBudgetThatNoScheduleMeetsExitsThreeWithTheLeastThatWouldDo(String options) {
    Path chain = CHAINS.resolve("resnet50.csv");
    Outcome refused = plan(chain, options + " --budget 1MiB");
    assertThat(refused.status()).isEqualTo(3);
    assertThat(refused.err().lines()).hasSize(1);
    long least = Long.parseLong(refused.err().replaceAll("(?s).*\\((\\d+) bytes.*", "$1"));
    assertThat(plan(chain, options + " --budget " + least).status()).isZero();
    assertThat(plan(chain, options + " --budget " + (least - 1)).status()).isEqualTo(3);
  }

  @Test
  void withoutAPolicyAllAreComparedAndDrawn() {
    Outcome all = plan(CHAINS.resolve("resnet50.csv"), "--json --budget 50%");
    assertThat(all.json().get("policy").getAsString()).isEqualTo("optimal");
    assertThat(all.json().getAsJsonArray("policies")).hasSameSizeAs(CheckpointPolicy.all());
    assertThat(all.err())
        .containsPattern("a  none .* over the budget")
        .containsPattern("  0% \\+.*:.*a");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "\ufeffMy network\r\n\r\nStage;Name;Forward FLOPs;Output_Bytes;SAVED_BYTES\r\n1;a;1.000.000;1024;2.000.000\r\n;;;;\r\n2;b;2,5E+03;20;200,00\r\n3;c;4;5;50\r\n",
        "name\tstage\tsaved_bytes\toutput_bytes\tforward_flops\tnote\nc\t3\t50\t5\t4\t\na\t1\t2 MB\t1KiB\t1e6\tfirst\nb\t2\t200\t20\t2500\t",
        HEADER
            + "1,a,\"1,000,000\",\"1,024\",2000000\r2,b,\"2,500\",20,200\r3, c , 4.0 , 5 , 50\rTotal,,1002504,1049,2000250"
      })
  void aChainAsPeopleSaveItPlansLikeACleanOne(String text) throws IOException {
    String clean = plan(file(CLEAN), "--json --policy basic").out();
    Outcome saved = plan(file(text), "--json --policy basic");
    assertThat(saved.out()).as(saved.err()).isEqualTo(clean).contains("peak_bytes");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "4,d,x,1,1|line 5: 'x' in the column 'forward_flops' is not a number",
        "4,d,NaN,1,1|line 5: 'NaN'",
        "4,d,1e999,1,1|line 5: A cost must be",
        "4,d,-1,1,1|line 5: the column 'forward_flops' cannot be negative",
        "4,d,1,-1,1|line 5: the column 'output_bytes' cannot be negative",
        "4,d,1,1,1.64689E+09|write all its digits",
        "4,d,1,1,999999999999999999|line 5: A size must be",
        "4,d,1,1|line 5: the row ends before",
        "2,d,1,1,1|line 5: stage 2 is already on line 3",
        "5,d,1,1,1|line 5: stage 5 comes where stage 4 should"
      })
  void aBadChainNamesItsLine(String row, String message) throws IOException {
    Outcome refused = plan(file(CLEAN + row), "--policy none");
    assertThat(refused.status()).isEqualTo(2);
    assertThat(refused.err()).contains(message);
  }

  @Test
  void anEmptyOverlongOrAmbiguousChainIsRefused() throws IOException {
    assertThat(plan(file(HEADER), "").err()).contains("without any stage");
    assertThat(plan(file("a,b\n1,2"), "").err()).contains("no header", "forward_flops");
    assertThat(plan(file("forward_flops;output_bytes;saved_bytes\n1.500;1;1"), "").err())
        .contains("fraction or thousands");
    assertThat(
            plan(file("forward_flops,output_bytes,saved_bytes\n" + "1,1,1\n".repeat(3000)), "")
                .err())
        .contains("line 2050", "at most 2048 stages");
  }
}

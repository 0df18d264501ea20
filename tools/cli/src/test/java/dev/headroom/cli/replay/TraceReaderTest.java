package dev.headroom.cli.replay;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.headroom.api.DataException;
import dev.headroom.pool.Lifetime;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class TraceReaderTest {
  private static final String HEADER = "op,id,bytes,stream\n";
  private static final String CLEAN =
      HEADER + "alloc,0,4096,0\nalloc,1,512,0\nfree,0,4096,0\nalloc,0,1024,0\n";
  private static final List<Lifetime> EXPECTED =
      List.of(new Lifetime(0, 2, 4096), new Lifetime(1, 4, 512), new Lifetime(3, 4, 1024));

  @TempDir Path folder;

  private Trace read(byte[] bytes) throws IOException {
    return TraceReader.read(Files.write(folder.resolve("trace"), bytes));
  }

  private Trace read(String text) throws IOException {
    return read(text.getBytes(UTF_8));
  }

  private void assertRefused(byte[] bytes, String message) {
    assertThatExceptionOfType(DataException.class)
        .isThrownBy(() -> read(bytes))
        .withMessageContaining(message);
  }

  private static byte[] gzipped(String text) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (GZIPOutputStream out = new GZIPOutputStream(bytes)) {
      out.write(text.getBytes(UTF_8));
    }
    return bytes.toByteArray();
  }

  static Stream<String> spellings() {
    return Stream.of(
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('\n', '\r'),
        CLEAN.replace(',', ';').replace("4096", "4 096"),
        CLEAN.replace(',', '\t').toUpperCase(Locale.ROOT),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n\n,,,\n"),
        CLEAN.replace("4096", "\"4,096\"").replace("512", "512.0"),
        CLEAN.replace("free,0,4096,0", "# the second step\n" + HEADER + "free,0,,"),
        "A run, on Monday\n\n" + CLEAN,
        "bytes,note,id,op\n4096,x,a,alloc\n512,,b,alloc\n,,a,free\n1024,,c,alloc",
        "id,lower,upper,size\nlast,7,9,1024\nfirst,-3,7,4096\nmiddle,0,9,512");
  }

  @ParameterizedTest
  @MethodSource("spellings")
  void aFileAsPeopleSaveItGivesTheSameTrace(String text) throws IOException {
    Trace trace = read(text);
    assertThat(trace.lifetimes()).isEqualTo(EXPECTED);
    assertThat(trace.peakLiveBytes).isEqualTo(4608);
    assertThat(trace.streamCount).isOne();
  }

  @Test
  void gzipAndWideCharactersAreKnownByTheirFirstBytes() throws IOException {
    assertThat(read(gzipped(CLEAN)).lifetimes()).isEqualTo(EXPECTED);
    assertThat(read(("\ufeff" + CLEAN).getBytes(UTF_16LE)).lifetimes()).isEqualTo(EXPECTED);
  }

  @Test
  void readsRmmLogsWithFailuresThreadsAndStreams() throws IOException {
    Trace trace =
        read(
            """
            Thread,Time,Action,Pointer,Size,Stream
            71,23:59:59.000001,allocate,0x7f00a000,4096,0
            71,23:59:59.000002,allocate,(nil),0,0
            71,23:59:59.000003,allocate,0x0,0,0x0
            72,23:59:59.000004,allocate failure,(nil),18446744073709551615,0x2
            72,23:59:59.000005,allocate,0x7f00b000,512,0x2
            73,00:00:00.000006,free,0x7f00a000,4096,0x2
            71,00:00:00.000007,free,(nil),0,0
            72,00:00:00.000008,allocate,0x7f00a000,1024,0x0
            """);
    assertThat(trace.lifetimes()).isEqualTo(EXPECTED);
    assertThat(trace.failures).isOne();
    assertThat(IntStream.range(0, 4).map(trace::stream)).containsExactly(0, 1, 2, 0);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          realloc,5,1,0                  | the op is alloc or free
          alloc,1,1,0                    | '1' was allocated on line 3
          free,7,1,0                     | '7' is freed twice
          free,1,513,0                   | '1' is freed with 513 bytes, but line 3 allocated 512
          alloc,5,-1,0                   | a size cannot be negative
          alloc,5,4.096,0                | '4.096' in the column 'bytes' is not a whole number
          alloc,5,1.05E+06,0             | '1.05E+06' in the column 'bytes' is not a whole number
          alloc,5,99999999999999999999,0 | '99999999999999999999' in the column 'bytes' is too large
          alloc,5,9223372036854775807,0  | more than 1 TiB is live
          alloc,5,1099511627776,0        | more than 1 TiB is live
          alloc,5,4,096,0                | the row has more cells than the header
          alloc,5,40                     | the row ends before the column 'stream'
          alloc,,1,0                     | the column 'id' is empty
          """)
  void aBadRowNamesItsLine(String row, String problem) {
    assertRefused((CLEAN + row).getBytes(UTF_8), "line 6: " + problem);
  }

  @ParameterizedTest
  @CsvSource({
    "'a,1,2,8,', same id",
    "'b,2,2,8,', must lie above",
    "'b,1,2,8,512', alignment",
    "'Total,0,1,8,', a sum"
  })
  void aBadLifetimeIsRefused(String row, String problem) {
    assertRefused(("id,lower,upper,size,alignment\na,0,1,8,64\n" + row).getBytes(UTF_8), problem);
  }

  @Test
  void whatIsNoTraceIsRefused() throws IOException {
    assertRefused(new byte[0], "no header");
    assertRefused(HEADER.getBytes(UTF_8), "without any allocation");
    byte[] whole = gzipped(HEADER + "alloc,0,1,0\nfree,0,1,0\n".repeat(9000));
    assertRefused(Arrays.copyOf(whole, whole.length - 12), "cut short");
    assertThatExceptionOfType(DataException.class)
        .isThrownBy(() -> TraceReader.read(folder.resolve("missing")))
        .withMessageContaining("no file");
  }

  @Test
  void inputPastALimitIsRefused() throws IOException {
    assertRefused(gzipped(CLEAN + "\n".repeat(TraceReader.MOST_LINES)), "at most 5000000 lines");
    assertRefused(gzipped(CLEAN + "alloc,\"" + "x".repeat(1 << 20)), "line 6");
    String streams =
        IntStream.rangeClosed(0, TraceReader.MOST_STREAMS)
            .mapToObj(i -> "alloc," + i + ",1," + i)
            .collect(Collectors.joining("\n", HEADER, ""));
    assertRefused(streams.getBytes(UTF_8), "at most 1024 streams");
  }
}

package dev.headroom.it.compatibility;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.cli.Main;
import dev.headroom.it.manual.Manual;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;

/** Scripts that use the flags and JSON keys of the user docs must keep working. */
class CommandLinePromisesTest {
  private static final String TRAIN =
      "train --backend host --layers 1 --width 8 --heads 1 --context 8 --batch 2 --steps 2";

  private final Set<String> lines = new TreeSet<>();

  @Test
  void flagsAreAsRecorded() throws IOException {
    for (CommandLine command : new CommandLine(Main.class).getSubcommands().values()) {
      CommandSpec spec = command.getCommandSpec();
      spec.options()
          .forEach(
              option -> {
                for (String name : option.names()) {
                  lines.add(
                      "%s %s, values %s%s"
                          .formatted(
                              spec.name(),
                              name,
                              option.arity(),
                              option.required() ? ", required" : ""));
                }
              });
      spec.positionalParameters()
          .forEach(
              parameter ->
                  lines.add(
                      "%s argument %s, values %s"
                          .formatted(spec.name(), parameter.index(), parameter.arity())));
    }
    new ShownCommands(Manual.userDocs()).check(Promises.named("flags"), lines);
  }

  @Test
  @Tag("long")
  void jsonKeysAreAsRecorded(@TempDir Path folder) throws IOException {
    String log = folder.resolve("log").toString();
    String trace =
        Files.writeString(folder.resolve("trace.csv"), "op,id,bytes\nalloc,a,4096\nfree,a,\n")
            .toString();
    note("devices");
    note("check --backend host");
    note(
        TRAIN + " --device-budget 1MiB --checkpoint basic",
        Run.TEXT,
        "--event-log",
        log,
        "--save",
        folder.resolve("save").toString());
    note(TRAIN + " --devices 2", Run.TEXT);
    note("generate --backend host --prompt a --tokens 2 --model", Run.TINY);
    note("report", log, "--out", folder.resolve("page.html").toString());
    note("plan --budget 50% --policy basic", Run.ROOT.resolve("data/chains/gpt2.csv").toString());
    note("replay --smallest", trace);
    note("replay --planned", trace);
    new ShownCommands(Manual.userDocs()).check(Promises.named("json-keys"), lines);
  }

  private void note(String words, String... rest) {
    String[] arguments = Stream.concat(Stream.of(rest), Stream.of("--json")).toArray(String[]::new);
    noteKeys(ShownCommands.commandOf(words) + " ", Run.of(words, arguments).json());
  }

  private void noteKeys(String path, JsonElement value) {
    if (value instanceof JsonArray array) {
      array.forEach(element -> noteKeys(path + "[]", element));
    } else if (value instanceof JsonObject object) {
      for (String key : object.keySet()) {
        lines.add(path + "." + key);
        noteKeys(path + "." + key, object.get(key));
      }
    }
  }
}

package dev.headroom.benchmarks;

import com.google.gson.JsonObject;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Message;
import dev.headroom.benchmarks.measure.Message.Kind;
import dev.headroom.cli.Output;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Keeps what one run says, and prints it as it comes. Any thread may call it. */
final class Outcome implements Consumer<Message> {
  final String id;
  private final Output output;
  private final long startNanos = System.nanoTime();
  private final List<Message> messages = new ArrayList<>();
  private double seconds;

  Outcome(String id, String title, Output output) {
    this.id = id;
    this.output = output;
    output.line("%n%s: %s", id, title);
  }

  @Override
  public synchronized void accept(Message message) {
    // The first failure is the cause: other ranks and the exit status only repeat it.
    if (message.kind() == Kind.FAILED && first(Kind.FAILED).isPresent()) {
      return;
    }
    messages.add(message);
    switch (message.kind()) {
      case FIGURE -> print(Objects.requireNonNull(message.figure()));
      case NOTE -> output.line("  %s", message.text());
      case SIMULATED -> output.line("  simulated: %s", message.text());
      case UNMEASURED -> output.line("  not measured: %s", message.text());
      case SKIPPED -> output.line("  skipped: %s", message.text());
      case FAILED -> output.line("  FAILED: %s", message.text());
      case DONE -> {}
    }
  }

  private void print(Figure figure) {
    output.line("  %s", figure.headline());
    if (!figure.beside().isEmpty()) {
      output.line("      %s", figure.details());
    }
  }

  synchronized void finish() {
    seconds = (System.nanoTime() - startNanos) / 1e9;
    if (ending().isEmpty()) {
      accept(Message.of(Kind.FAILED, "Its process ended without a result"));
    }
    if (status() != Kind.SKIPPED) {
      output.line("  took %.0f s", seconds);
    }
  }

  /** Done, skipped or failed. */
  synchronized Kind status() {
    return ending().orElseThrow().kind();
  }

  synchronized String reason() {
    return ending().orElseThrow().text();
  }

  synchronized List<Figure> figures() {
    return all(Kind.FIGURE).map(message -> Objects.requireNonNull(message.figure())).toList();
  }

  synchronized List<String> texts(Kind kind) {
    return all(kind).map(Message::text).toList();
  }

  synchronized JsonObject toJson() {
    JsonObject json = new JsonObject();
    json.addProperty("name", id);
    json.addProperty("status", status().name().toLowerCase(Locale.ROOT));
    json.addProperty("reason", status() == Kind.DONE ? null : reason());
    json.addProperty("seconds", seconds);
    json.add("simulated", Worker.GSON.toJsonTree(texts(Kind.SIMULATED)));
    json.add("notes", Worker.GSON.toJsonTree(texts(Kind.NOTE)));
    json.add("not_measured", Worker.GSON.toJsonTree(texts(Kind.UNMEASURED)));
    json.add("figures", Worker.GSON.toJsonTree(figures()));
    return json;
  }

  private Optional<Message> ending() {
    return first(Kind.FAILED).or(() -> first(Kind.SKIPPED)).or(() -> first(Kind.DONE));
  }

  private Optional<Message> first(Kind kind) {
    return all(kind).findFirst();
  }

  private Stream<Message> all(Kind kind) {
    return messages.stream().filter(message -> message.kind() == kind);
  }
}

package dev.headroom.gpt2;

/** What a model's files gave, as a message may show it: short, and unable to steer a terminal. */
final class Excerpt {
  private static final int LONGEST = 120;

  private Excerpt() {}

  static String of(Object value) {
    String text = value.toString();
    String shown = text.length() > LONGEST ? text.substring(0, LONGEST) + "..." : text;
    return shown.replaceAll("\\p{Cc}", "?");
  }
}

package dev.headroom.safetensors;

import java.util.Arrays;
import java.util.Optional;
import java.util.regex.Pattern;

/** What people find in a model's place, known by its first bytes. */
enum Lookalike {
  LFS_POINTER(
      "version https://git-lfs", "is a Git LFS pointer, not the file itself; run 'git lfs pull'"),
  PICKLE(
      "PK\\x03\\x04|\\x80[\\x02-\\x05]",
      "is a pickle or zip archive, as torch.save writes; convert it to safetensors"),
  GGUF("GGUF", "is a GGUF file, not safetensors"),
  WEB_PAGE("(?i)\\s*<(!doctype|html)", "is a web page; download the file itself");

  private final Pattern signature;
  private final String explanation;

  Lookalike(String signature, String explanation) {
    this.signature = Pattern.compile(signature);
    this.explanation = explanation;
  }

  static Optional<String> explain(String opening) {
    return Arrays.stream(values())
        .filter(kind -> kind.signature.matcher(opening).lookingAt())
        .map(kind -> kind.explanation)
        .findFirst();
  }
}

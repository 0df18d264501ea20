package dev.headroom.safetensors;

import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.store.Source;
import java.nio.file.Path;
import java.util.List;

/** One stored tensor of a {@link Listing}. Any thread may use it, and it needs no closing. */
public final class Entry {
  private final String name;
  private final List<String> tiedNames;
  private final ElementType elementType;
  private final Shape shape;
  private final Path file;
  private final Source source;

  Entry(
      String name,
      List<String> tiedNames,
      ElementType elementType,
      Shape shape,
      Path file,
      Source source) {
    this.name = name;
    this.tiedNames = List.copyOf(tiedNames);
    this.elementType = elementType;
    this.shape = shape;
    this.file = file;
    this.source = source;
  }

  Entry withTiedNames(List<String> names) {
    return names.equals(tiedNames)
        ? this
        : new Entry(name, names, elementType, shape, file, source);
  }

  /** The name that it is stored under. */
  public String name() {
    return name;
  }

  /** Further names for the same bytes, to pass to {@link dev.headroom.Scope#alias}. */
  public List<String> tiedNames() {
    return tiedNames;
  }

  /** What each element is. */
  public ElementType elementType() {
    return elementType;
  }

  /** Its dimensions. */
  public Shape shape() {
    return shape;
  }

  /** The file or shard that holds it. */
  public Path file() {
    return file;
  }

  /** Its bytes, little-endian and row-major. They can be read until the listing is closed. */
  public Source source() {
    return source;
  }

  @Override
  public String toString() {
    return "'%s' %s %s in %s".formatted(name, elementType, shape, file);
  }
}

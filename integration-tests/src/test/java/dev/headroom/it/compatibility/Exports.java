package dev.headroom.it.compatibility;

import static java.util.stream.Collectors.groupingBy;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** The exported types of all modules, for looking things up. */
final class Exports {
  private final Map<String, List<Declaration>> byType;
  private final Map<String, List<Declaration>> byName;
  private final Map<String, List<Declaration>> members = new HashMap<>();

  Exports(Collection<Declaration> all) {
    List<Declaration> ofTypes =
        all.stream().filter(each -> !each.type().equals(Declaration.MODULE)).toList();
    byType = ofTypes.stream().collect(groupingBy(Declaration::type));
    byName = ofTypes.stream().collect(groupingBy(Declaration::name));
    types().forEach(type -> members.put(type, findMembers(type).toList()));
  }

  Set<String> types() {
    return byType.keySet();
  }

  List<Declaration> named(String name) {
    return byName.getOrDefault(name, List.of());
  }

  /** Empty unless the type is exported. */
  Stream<Declaration> typeNamed(String type) {
    return declaredBy(type).filter(Declaration::isType);
  }

  /** Inherited ones too. */
  Stream<Declaration> membersOf(String type) {
    return members.getOrDefault(type, List.of()).stream();
  }

  private Stream<Declaration> findMembers(String type) {
    Stream<Declaration> inherited =
        typeNamed(type)
            .flatMap(this::typesIn)
            .filter(other -> !other.equals(type))
            .flatMap(this::findMembers);
    return Stream.concat(declaredBy(type).filter(each -> !each.isType()), inherited);
  }

  /** The exported types in a member's signature; for a type, itself and its supertypes. */
  Stream<String> typesIn(Declaration declaration) {
    return declaration.words().filter(byType::containsKey);
  }

  private Stream<Declaration> declaredBy(String type) {
    return byType.getOrDefault(type, List.of()).stream();
  }
}

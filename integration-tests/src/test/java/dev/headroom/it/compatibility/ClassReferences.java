package dev.headroom.it.compatibility;

import java.io.IOException;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.MethodModel;
import java.lang.classfile.constantpool.ClassEntry;
import java.lang.classfile.constantpool.MemberRefEntry;
import java.lang.classfile.constantpool.PoolEntry;
import java.lang.classfile.constantpool.Utf8Entry;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** What a class file refers to, implements or overrides. */
final class ClassReferences {
  private ClassReferences() {}

  static List<Declaration> of(Path file, Exports exports) throws IOException {
    ClassModel model = ClassFile.of().parse(file);
    List<Declaration> found = new ArrayList<>();
    for (PoolEntry entry : model.constantPool()) {
      if (entry instanceof ClassEntry type) {
        exports.typeNamed(nameOf(type)).forEach(found::add);
      } else if (entry instanceof MemberRefEntry member) {
        find(exports, member.owner(), member.name(), member.type()).ifPresent(found::add);
      }
    }
    for (ClassEntry parent :
        Stream.concat(model.superclass().stream(), model.interfaces().stream()).toList()) {
      for (MethodModel method : model.methods()) {
        find(exports, parent, method.methodName(), method.methodType()).ifPresent(found::add);
      }
    }
    return found;
  }

  private static Optional<Declaration> find(
      Exports exports, ClassEntry owner, Utf8Entry name, Utf8Entry descriptor) {
    return exports
        .membersOf(nameOf(owner))
        .filter(
            each -> descriptor.equalsString(each.descriptor()) && name.equalsString(each.name()))
        .findFirst();
  }

  private static String nameOf(ClassEntry type) {
    return type.asInternalName().replace('/', '.');
  }
}

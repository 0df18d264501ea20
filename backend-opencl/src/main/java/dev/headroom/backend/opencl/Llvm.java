package dev.headroom.backend.opencl;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A shared LLVM library that a driver has loaded as its compiler.
 *
 * <p>Before it writes a temporary file, LLVM installs signal handlers, unless it remembers having
 * done so. They delete its files, put the earlier handlers back, and make it forget. Handlers that
 * are put back by someone else thus stay for good.
 */
final class Llvm {
  private static final System.Logger LOG = System.getLogger(Llvm.class.getName());

  /** A line of the process's memory map: addresses, rights, three more fields, and the file. */
  private static final Pattern CODE =
      Pattern.compile("(\\p{XDigit}+)-(\\p{XDigit}+) r-x[^/]*(/.*libLLVM[^/ ]*)");

  /** {@code llvm::sys::SetInterruptFunction}, which given null does nothing but install them. */
  private static final String INSTALL = "_ZN4llvm3sys20SetInterruptFunctionEPFvvE";

  /** {@code llvm::sys::unregisterHandlers}. */
  private static final String WITHDRAW = "_ZN4llvm3sys18unregisterHandlersEv";

  private final long codeStart;
  private final long codeEnd;
  private final MethodHandle install;
  private final MethodHandle withdraw;

  private Llvm(long codeStart, long codeEnd, MemorySegment install, MemorySegment withdraw) {
    Linker linker = Linker.nativeLinker();
    this.codeStart = codeStart;
    this.codeEnd = codeEnd;
    this.install = linker.downcallHandle(install, FunctionDescriptor.ofVoid(JAVA_LONG));
    this.withdraw = linker.downcallHandle(withdraw, FunctionDescriptor.ofVoid());
  }

  /** Those in this Linux process that export the two functions. */
  static List<Llvm> loaded() {
    try {
      return new String(Files.readAllBytes(Path.of("/proc/self/maps")), StandardCharsets.UTF_8)
          .lines()
          .filter(line -> line.contains("libLLVM"))
          .map(CODE::matcher)
          .filter(Matcher::matches)
          .flatMap(mapping -> open(mapping).stream())
          .toList();
    } catch (IOException | IllegalArgumentException e) {
      LOG.log(System.Logger.Level.DEBUG, "A driver's compiler may take the JVM's signals", e);
      return List.of();
    }
  }

  private static Optional<Llvm> open(Matcher mapping) {
    long start = Long.parseUnsignedLong(mapping.group(1), 16);
    long end = Long.parseUnsignedLong(mapping.group(2), 16);
    SymbolLookup library = SymbolLookup.libraryLookup(mapping.group(3), Arena.global());
    return library
        .find(INSTALL)
        .flatMap(
            install ->
                library.find(WITHDRAW).map(withdraw -> new Llvm(start, end, install, withdraw)));
  }

  boolean contains(long code) {
    return code >= codeStart && code < codeEnd;
  }

  void installHandlers() {
    try {
      install.invokeExact(0L);
    } catch (Throwable e) {
      throw Downcalls.unchecked(e);
    }
  }

  void withdrawHandlers() {
    try {
      withdraw.invokeExact();
    } catch (Throwable e) {
      throw Downcalls.unchecked(e);
    }
  }
}

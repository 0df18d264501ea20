package dev.headroom.it.osgi.launch;

import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.felix.framework.FrameworkFactory;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleContext;
import org.osgi.framework.BundleException;
import org.osgi.framework.launch.Framework;

/**
 * Runs each test method inside a bundle, in a fresh Felix with Headroom's core bundles but no
 * backend. The method's class is loaded anew there, so it sees Headroom as any consumer does.
 */
public final class InFelix implements InvocationInterceptor {
  private static final List<String> CORE =
      List.of(
          "org.apache.felix.configadmin",
          "com.github.ben-manes.caffeine",
          "dev.headroom.api",
          "dev.headroom",
          "dev.headroom.osgi");
  private static final String IMPORTS =
      "dev.headroom,dev.headroom.api,dev.headroom.codec,dev.headroom.pool,dev.headroom.store,"
          + "org.osgi.framework,org.osgi.framework.wiring,org.osgi.service.cm";
  private static final String FROM_THE_CLASS_PATH =
      "org.assertj.*,org.junit.*,org.opentest4j,dev.headroom.it.cuda,dev.headroom.it.support,"
          + InFelix.class.getPackageName();

  /** Starts an empty framework, whose bundles get no Headroom class from the class path. */
  public static Framework launch(Path storage) throws BundleException {
    Framework felix =
        new FrameworkFactory()
            .newFramework(
                Map.of(
                    "org.osgi.framework.storage",
                    storage.toString(),
                    "org.osgi.framework.bundle.parent",
                    "framework",
                    "org.osgi.framework.bootdelegation",
                    FROM_THE_CLASS_PATH,
                    "org.osgi.framework.system.packages.extra",
                    "ai.onnxruntime;ai.onnxruntime.providers;version=1.23.2",
                    "felix.bootdelegation.implicit",
                    "false",
                    "felix.service.urlhandlers",
                    "false"));
    felix.start();
    return felix;
  }

  @Override
  public void interceptTestMethod(
      Invocation<Void> invocation, ReflectiveInvocationContext<Method> call, ExtensionContext test)
      throws Throwable {
    invocation.skip();
    Map<String, Path> jars = Bundles.jars();
    Path storage = Files.createTempDirectory("headroom-felix");
    Thread thread = Thread.currentThread();
    ClassLoader before = thread.getContextClassLoader();
    thread.setContextClassLoader(ClassLoader.getPlatformClassLoader());
    Framework felix = launch(storage);
    try {
      BundleContext context = felix.getBundleContext();
      for (String name : CORE) {
        context.installBundle(jars.get(name).toUri().toString()).start();
      }
      run(context, call);
    } finally {
      felix.stop();
      felix.waitForStop(0);
      thread.setContextClassLoader(before);
      delete(storage);
    }
  }

  @Override
  public void interceptTestTemplateMethod(
      Invocation<Void> invocation, ReflectiveInvocationContext<Method> call, ExtensionContext test)
      throws Throwable {
    interceptTestMethod(invocation, call, test);
  }

  private static void run(BundleContext context, ReflectiveInvocationContext<Method> call)
      throws Throwable {
    Class<?> outside = call.getTargetClass();
    Bundle bundle =
        context.installBundle(
            "test",
            Bundles.pack(outside.getPackageName(), Map.of("Import-Package", IMPORTS), Map.of()));
    bundle.start();
    Class<?> inside = bundle.loadClass(outside.getName());
    Constructor<?> constructor = inside.getDeclaredConstructor();
    Method method =
        inside.getDeclaredMethod(
            call.getExecutable().getName(), call.getExecutable().getParameterTypes());
    constructor.setAccessible(true);
    method.setAccessible(true);
    try (Log _ = Log.record()) {
      method.invoke(constructor.newInstance(), call.getArguments().toArray());
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  private static void delete(Path folder) throws IOException {
    try (Stream<Path> files = Files.walk(folder)) {
      for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(file);
      }
    }
  }
}

<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.headroom</groupId>
    <artifactId>headroom-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
    <relativePath>../pom.xml</relativePath>
  </parent>

  <artifactId>headroom-backend-tornado</artifactId>
  <description>TornadoVM's devices</description>

  <properties>
    <test.jvm.flags>"@${env.TORNADOVM_HOME}/tornado-argfile" -Dtornado.recover.bailout=false</test.jvm.flags>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.headroom</groupId>
      <artifactId>headroom-api</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.headroom</groupId>
      <artifactId>headroom-conformance</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.headroom</groupId>
      <artifactId>headroom-strategies</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- TornadoVM analyses a kernel once in a JVM, so OpenDeviceTest must make the first fill. -->
          <runOrder>alphabetical</runOrder>
          <environmentVariables>
            <!-- PoCL would take signals that the JVM needs. -->
            <LD_PRELOAD>${java.home}/lib/libjsig.so</LD_PRELOAD>
          </environmentVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <!-- A profile, so that the installed pom stays valid where the variable is not set. -->
      <id>tornado</id>
      <activation>
        <file>
          <exists>${env.TORNADOVM_HOME}/share/java/tornado/tornado-api-5.2.0-jdk25.jar</exists>
        </file>
      </activation>
      <dependencies>
        <dependency>
          <groupId>io.github.beehive-lab</groupId>
          <artifactId>tornado-api</artifactId>
          <version>5.2.0-jdk25</version>
          <scope>system</scope>
          <systemPath>${env.TORNADOVM_HOME}/share/java/tornado/tornado-api-5.2.0-jdk25.jar</systemPath>
          <optional>true</optional>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>

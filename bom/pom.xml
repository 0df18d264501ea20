<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <!-- It has no parent, whose versions of other libraries would reach every project that imports it. -->
  <groupId>dev.headroom</groupId>
  <artifactId>headroom-bom</artifactId>
  <version>0.1.0-SNAPSHOT</version>
  <packaging>pom</packaging>
  <description>The versions of Headroom's libraries</description>

  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-api</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-backend-cuda</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-backend-host</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-backend-opencl</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-backend-tornado</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-strategies</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-micrometer</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-mpi</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-osgi</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-safetensors</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-zstd</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-conformance</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.headroom</groupId>
        <artifactId>headroom-gpt2</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
        <plugin>
          <!-- Lets "mvn spotless:check" pass through this module. -->
          <groupId>com.diffplug.spotless</groupId>
          <artifactId>spotless-maven-plugin</artifactId>
          <version>3.12.0</version>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>

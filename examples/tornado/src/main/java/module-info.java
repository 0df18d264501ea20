module com.example.tornado {
  requires dev.headroom;
  requires dev.headroom.backend.tornado;
  requires tornado.api;

  // TornadoVM looks a task's method up by reflection.
  exports com.example.tornado;
}

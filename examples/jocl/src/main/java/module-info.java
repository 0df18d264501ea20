module com.example.jocl {
  requires dev.headroom;
  requires dev.headroom.backend.opencl;
}

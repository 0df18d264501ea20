module com.example.jcuda {
  requires dev.headroom;
  requires dev.headroom.backend.cuda;
}

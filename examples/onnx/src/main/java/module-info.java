module com.example.onnx {
  requires dev.headroom.onnxruntime;
}

import org.jspecify.annotations.NullMarked;

/** ONNX Runtime sessions that are paged in and out under a runtime's budgets. */
@NullMarked
module dev.headroom.onnxruntime {
  requires transitive com.microsoft.onnxruntime;
  requires transitive dev.headroom;
  requires static org.jspecify;

  exports dev.headroom.onnxruntime;
}

/** For the class path, the files in META-INF/services name the same providers. */
module com.example.plugin {
  requires dev.headroom;

  provides dev.headroom.api.Backend with
      com.example.plugin.HeapBackend;
  provides dev.headroom.checkpoint.CheckpointPolicy with
      com.example.plugin.OutputsOnlyPolicy;
  provides dev.headroom.codec.Codec with
      com.example.plugin.DeflateCodec;
}

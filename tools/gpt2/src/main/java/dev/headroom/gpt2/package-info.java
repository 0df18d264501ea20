/**
 * GPT-2 training and generation within a memory budget, written against Headroom's exported API
 * alone.
 *
 * <h2>Reading the source</h2>
 *
 * <p>{@code Linear} shows how a lease names what its kernels read and write. Each {@code Stage}
 * returns its backward pass, and {@code Optimizer} updates a layer as soon as its gradient is
 * whole. {@code Tile} and {@code Head} lease the token table and the logits in parts, so that each
 * may be larger than the budget. A source backs each parameter, so the model is never on the Java
 * heap. {@code Ranks} and {@code LateUpdates} add sharding without changing a stage.
 *
 * <h2>What it computes</h2>
 *
 * <p>Fresh weights are normal with a deviation of 0.02, divided by the root of twice the layers for
 * projections into the residual. Rows start a context apart, modulo the tokens less the context
 * less one. A dropout mask is a hash of the seed, the step, the stage and the element, so it takes
 * no memory and does not depend on the backend or the ranks. Every rank runs rank 0's checkpoint
 * schedule, and one that gets no row computes the first with no weight, so that it makes the same
 * calls. In generation every rank computes every token, so ranks save memory and no time.
 *
 * <p>A model has at most 10,000 layers. Its names may start with {@code transformer.}, its
 * attention masks are ignored, and a head must repeat the embedding. The activation must be {@code
 * gelu_new}, {@code gelu_pytorch_tanh} or {@code gelu_fast}, and cross attention and other scalings
 * of attention are refused. The end tokens are those of {@code generation_config.json}, else of
 * {@code config.json}, else 50256.
 *
 * <h2>What a save holds</h2>
 *
 * <p>The weights are float32, named {@code transformer.*}, without the head. The state has each
 * weight's name with {@code .exp_avg} and {@code .exp_avg_sq}. The notes are {@code batch}, {@code
 * context}, {@code learning_rate}, with dropout also {@code dropout} and {@code seed}, and {@code
 * text_position}, the token at which the next row starts; without it, that is the step times the
 * batch times the context. The companions are the model's configurations and tokenizer.
 *
 * <p>The script {@code train_peer.py}, among the benchmarks' sources, runs the same training in
 * PyTorch.
 */
@NullMarked
package dev.headroom.gpt2;

import org.jspecify.annotations.NullMarked;

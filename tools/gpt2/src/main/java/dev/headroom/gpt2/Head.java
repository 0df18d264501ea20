package dev.headroom.gpt2;

import dev.headroom.api.Tensor;
import dev.headroom.gpt2.kernel.Matrix;
import dev.headroom.gpt2.kernel.Product;

/** The last stage, which scores every token of the vocabulary against the tied embedding. */
record Head(int vocabulary, LayerNorm norm, Tensor tokenTable) implements Stage {
  @Override
  public String name() {
    return "head";
  }

  @Override
  public Forward forward(Plan plan, Batch batch, Tensor input) {
    int width = norm.width();
    // Generation asks only what follows the last token.
    int rows = batch.isGenerating() ? 1 : batch.rows();
    LayerNorm.Result normed = norm.forward(plan, batch.rows(), input);
    Tensor x = normed.output();
    Tensor logits = plan.temporary("logits", rows, vocabulary);
    plan.task()
        .read(x, tokenTable)
        .write(logits)
        .launch(
            (kernels, lease) ->
                kernels.multiply(
                    Product.of(rows, width, vocabulary),
                    Matrix.of(lease.memory(x), width).from(batch.rows() - rows, 0),
                    Matrix.of(lease.memory(tokenTable), width).transposed(),
                    Matrix.of(lease.memory(logits), vocabulary)));
    return new Forward(
        logits,
        (gradient, optimizer) -> {
          Tensor dx = plan.gradientOf(x);
          plan.task()
              .read(gradient, tokenTable)
              .write(dx)
              .launch(
                  (kernels, lease) ->
                      kernels.multiply(
                          Product.of(rows, vocabulary, width),
                          Matrix.of(lease.memory(gradient), vocabulary),
                          Matrix.of(lease.memory(tokenTable), width),
                          Matrix.of(lease.memory(dx), width)));
          // Half of a gradient: the embedding adds the rest, and only then updates the table.
          Tensor dTable = plan.gradientOf(tokenTable);
          plan.task()
              .read(gradient, x)
              .write(dTable)
              .launch(
                  (kernels, lease) ->
                      kernels.multiply(
                          Product.of(vocabulary, rows, width),
                          Matrix.of(lease.memory(gradient), vocabulary).transposed(),
                          Matrix.of(lease.memory(x), width),
                          Matrix.of(lease.memory(dTable), width)));
          Tensor dInput = plan.gradientOf(input);
          norm.backward(plan, normed, dx, dInput, optimizer);
          return dInput;
        });
  }
}

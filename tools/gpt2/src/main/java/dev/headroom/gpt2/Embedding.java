package dev.headroom.gpt2;

import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;

/** The first stage, from tokens to the sum of their own and their positions' embeddings. */
record Embedding(int width, Tensor tokenTable, Tensor positionTable) implements Stage {
  static final String TOKEN_TABLE = "wte.weight";

  static Embedding of(Parameters parameters, Config config) {
    return new Embedding(
        config.width(),
        parameters.create(TOKEN_TABLE, Shape.of(config.vocabulary(), config.width())),
        parameters.create("wpe.weight", Shape.of(config.positions(), config.width())));
  }

  @Override
  public String name() {
    return "embedding";
  }

  @Override
  public Forward forward(Plan plan, Batch batch, Tensor tokens) {
    Tensor output = plan.temporary("output", batch.rows(), width);
    plan.task()
        .read(tokens, tokenTable, positionTable)
        .write(output)
        .launch(
            (kernels, lease) ->
                kernels.embed(
                    lease.memory(tokens),
                    lease.memory(tokenTable),
                    lease.memory(positionTable),
                    lease.memory(output),
                    batch.rows(),
                    batch.length(),
                    batch.firstPosition(),
                    width));
    return new Forward(
        output,
        (gradient, optimizer) -> {
          // The head has left its share of the tied table's gradient here.
          Tensor dTokens = plan.gradientOf(tokenTable);
          Tensor dPositions = plan.gradientOf(positionTable);
          plan.task()
              .read(tokens, gradient)
              .update(dTokens, dPositions)
              .launch(
                  (kernels, lease) ->
                      kernels.embedBackward(
                          lease.memory(tokens),
                          lease.memory(gradient),
                          lease.memory(dTokens),
                          lease.memory(dPositions),
                          batch.rows(),
                          batch.length(),
                          width));
          optimizer.update(plan, tokenTable, positionTable);
          return gradient; // Tokens have none, and no stage comes before this one to ask.
        });
  }
}

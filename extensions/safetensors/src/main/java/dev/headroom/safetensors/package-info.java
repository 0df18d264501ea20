/**
 * Reads and writes safetensors files, single and sharded. Start at {@link Safetensors}.
 *
 * <h2>Opening</h2>
 *
 * <p>A folder's model is {@code model.safetensors} or its index, and failing those the only other
 * model there. A folder with both is refused as ambiguous, unless the index names the single file,
 * has none of its shards, or is from an interrupted save. {@code model} and {@code
 * diffusion_pytorch_model} win over their variants. A variant's index may be named {@code
 * model.safetensors.index.fp16.json}, {@code model.safetensors.fp16.index.json} or {@code
 * model.fp16.safetensors.index.json}.
 *
 * <p>Headers must be strict JSON in UTF-8, with no name twice, and tensors must cover the data with
 * no overlap or hole. The index decides which shard gives a tensor, and its {@code total_size} is
 * not checked. A shard's name may not leave the folder, but links are not followed for that check,
 * so a Hugging Face cache works. Bytes are little-endian, and are never swapped. The shapes of
 * {@code F4} count elements, where PyTorch counts pairs. Python's {@code save_model} notes a tied
 * name as plain metadata; find it in the listing, and give it to {@code Scope.alias}.
 *
 * <p>Each file takes two descriptors until it is closed. Deleting or replacing it does not affect
 * its tensors. Shrinking it, or changing its modification time except on Windows, makes the next
 * read fail.
 *
 * <h2>Saving</h2>
 *
 * <p>A save is written in a hidden folder beside the target, such as {@code
 * .model.safetensors.saving}, which the next save clears after a crash. If forcing the folder to
 * disk fails after the rename, the save throws although it is in place. A second save to the same
 * target fails at once, which between processes needs a file system with locks. Opening a sharded
 * model just as a save replaces it can fail, but never mixes the two. The new files get the old
 * save's permissions, and a symbolic link is replaced.
 *
 * <p>Shards are filled in the map's order. If an index uses their names already, the new ones end
 * in {@code .alt1.safetensors}. Afterwards the model's other shards and its other form are deleted,
 * but not shards that another index uses, and a shard with a tensor that its index left out is
 * renamed to end in {@code .unindexed}. Where the old index takes only a part of the model from
 * {@code model.safetensors}, even one shard is saved with an index, whose key {@code
 * headroom.supersedes} makes Headroom prefer it after a crash. A crash during any other change of
 * form can leave both, and the single file is then read.
 *
 * <p>After a crash, the next reservation of a {@link dev.headroom.safetensors.SaveFolder} removes
 * unfinished files, the state in any other step's subfolder, and the companions that an unfinished
 * first save added. For several ranks, the file system must rename atomically, and keep what
 * different machines write to disjoint ranges of one file. One that loses such writes fails the
 * save when a rank reads its bytes back. Only a local disk has been tried.
 */
@NullMarked
package dev.headroom.safetensors;

import org.jspecify.annotations.NullMarked;

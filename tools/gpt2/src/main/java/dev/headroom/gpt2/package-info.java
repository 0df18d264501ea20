/**
 * GPT-2 training and generation within a memory budget, written against Headroom's exported API
 * alone.
 */
@NullMarked
package dev.headroom.gpt2;

import org.jspecify.annotations.NullMarked;

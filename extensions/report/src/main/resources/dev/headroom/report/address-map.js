// The pool's memory at one moment, block by block, in rows that read like text.

import { writeInBar } from "#chart";
import { largest, lastAtMost, sum } from "#data";
import { byId, key, showTooltip } from "#dom";
import * as format from "#format";
import { colour } from "#theme";

/** @import { Run, Stays } from "#data" */
/** @import { View } from "#view" */

/**
 * A block or a free range.
 * @typedef {object} Piece
 * @property {number} offset in the pool
 * @property {number} bytes
 * @property {number} at its place on the map, which leaves out offsets with no memory behind them
 * @property {number} stay its index among the blocks, or -1 if it is free
 */

const ROWS = 5;
const ROW_GAP = 3;
const SCOPE_INKS = ["blue", "teal", "violet", "amber", "pink"];

/**
 * The indexes of the stays at a moment.
 * @param {Stays} stays
 * @param {number} nanos
 */
function staysAt(stays, nanos) {
  const found = [];
  for (let i = lastAtMost(stays.from, nanos); i >= 0; i--) {
    if (stays.from[i] + stays.length[i] > nanos) {
      found.push(i);
    }
  }
  return found.map((stay) => {
    const offset = stays.offset[stay];
    return { stay, offset, end: offset + stays.bytes[stay] + stays.gaps[stay] };
  });
}

/**
 * Every block, and the backed offsets between them, in order.
 * @param {Run} run
 * @param {number} nanos
 */
function piecesAt(run, nanos) {
  /** @type {(one: {offset: number}, other: {offset: number}) => number} */
  const byOffset = (one, other) => one.offset - other.offset;
  const blocks = staysAt(run.blocks, nanos);
  const backed = staysAt(run.backing, nanos).map((range) => ({ ...range, stay: -1 }));
  /** @type {Piece[]} */
  const pieces = [];
  let at = 0;
  let doneUntil = 0;
  let backedUntil = 0;
  /** @param {number} limit */
  function addFree(limit) {
    const bytes = Math.min(limit, backedUntil) - doneUntil;
    const last = pieces.at(-1);
    if (bytes > 0 && last?.stay === -1 && last.offset + last.bytes === doneUntil) {
      last.bytes += bytes;
    } else if (bytes > 0) {
      pieces.push({ offset: doneUntil, bytes, at, stay: -1 });
    }
    at += Math.max(0, bytes);
    doneUntil = Math.max(doneUntil, limit);
  }
  for (const { stay, offset, end } of [...backed, ...blocks].sort(byOffset)) {
    addFree(offset);
    if (stay < 0) {
      backedUntil = Math.max(backedUntil, end);
    } else {
      // Merged neighbours can lie among one another.
      pieces.push({ offset, bytes: end - offset, at: at - (doneUntil - offset), stay });
      at += Math.max(0, end - doneUntil);
      doneUntil = Math.max(doneUntil, end);
    }
  }
  addFree(backedUntil);
  return pieces;
}

/**
 * A colour for each of the scopes that have most bytes.
 * @param {Run} run
 */
function inksOfScopes(run) {
  /** @type {Map<string, number>} */
  const bytes = new Map();
  for (const owner of run.owners.filter((it) => it.isBuffer || it.hits + it.misses > 0)) {
    bytes.set(owner.scope, (bytes.get(owner.scope) ?? 0) + owner.bytes);
  }
  const scopes = [...bytes].sort((one, other) => other[1] - one[1]).map(([scope]) => scope);
  const inks = new Map(
    scopes.slice(0, SCOPE_INKS.length).map((scope, i) => [scope, SCOPE_INKS[i]]),
  );
  byId("map-key").append(
    ...[...inks].map(([scope, ink]) => key(ink, scope)),
    ...(scopes.length > inks.size ? [key("slate", "other scopes")] : []),
    key("free", "free"),
  );
  return inks;
}

export class AddressMap {
  #canvas = /** @type {HTMLCanvasElement} */ (byId("map"));
  #run;
  #view;
  #inks;

  /** @type {Piece[]} */
  #pieces = [];

  #rowBytes = 1;

  /** The index of the piece under the pointer or the keyboard, or -1. */
  #current = -1;

  /**
   * @param {Run} run
   * @param {View} view
   */
  constructor(run, view) {
    this.#run = run;
    this.#view = view;
    this.#inks = inksOfScopes(run);
  }

  show() {
    const canvas = this.#canvas;
    this.#view.follow(["moment"], () => this.#moveToMoment());
    this.#view.follow(["look"], () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(canvas);
    canvas.addEventListener("mousemove", (event) => {
      const row = Math.floor((ROWS * event.offsetY) / canvas.clientHeight);
      const at = (row + event.offsetX / canvas.clientWidth) * this.#rowBytes;
      const index = this.#pieces.findLastIndex((it) => it.at <= at && at < it.at + it.bytes);
      showTooltip(event, this.#select(index));
    });
    canvas.addEventListener("mouseleave", (event) => showTooltip(event, this.#select(-1)));
    canvas.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step) {
        event.preventDefault();
        this.#select(Math.min(this.#pieces.length - 1, Math.max(0, this.#current + step)));
      }
    });
  }

  #moveToMoment() {
    const { blocks, backing, tiers } = this.#run;
    const spacing = Math.max(1, blocks.momentNanos, backing.momentNanos);
    const nanos = Math.floor(this.#view.moment / spacing) * spacing;
    const pieces = piecesAt(this.#run, nanos);
    const live = pieces.filter((piece) => piece.stay >= 0).map((piece) => piece.stay);
    const free = pieces.filter((piece) => piece.stay < 0).map((piece) => piece.bytes);
    const extent = largest(pieces.map((piece) => piece.at + piece.bytes));
    this.#pieces = pieces;
    this.#rowBytes = Math.max(1, extent, largest(tiers[0].reserved)) / ROWS;
    byId("moment").textContent = this.#view.timeText(nanos);
    byId("map-figures").textContent =
      `${format.size(sum(live.map((stay) => blocks.bytes[stay])))} in ` +
      `${format.countOf(sum(live.map((stay) => blocks.count[stay])), "block")}; ` +
      `${format.size(sum(free))} free, at most ${format.size(largest(free))} in one piece`;
    this.#select(-1);
  }

  /**
   * Outlines a piece, and returns its description.
   * @param {number} index
   */
  #select(index) {
    const piece = this.#pieces[index];
    const lines = piece ? this.#describe(piece) : [];
    this.#current = index;
    byId("block").textContent =
      lines.join(" · ") ||
      `A row is ${format.size(this.#rowBytes)}. Addresses with no memory behind them are left out, at the ticks.`;
    this.#draw();
    return lines;
  }

  /** @param {Piece} piece */
  #describe({ stay, bytes, offset }) {
    const { blocks, owners } = this.#run;
    const place = `${format.size(bytes)} at offset 0x${offset.toString(16)}`;
    if (stay < 0) {
      return ["free", place];
    }
    const owner = owners[blocks.owner[stay]];
    const others = blocks.count[stay] - 1;
    return [
      (owner?.name ?? "a block") + (others ? ` and ${format.countOf(others, "neighbour")}` : ""),
      ...(owner ? [`in ${owner.scope}`] : []),
      place,
      `here for ${format.duration(blocks.length[stay])}, from ${this.#view.timeText(blocks.from[stay])}`,
    ];
  }

  #draw() {
    const canvas = this.#canvas;
    const scale = devicePixelRatio;
    canvas.width = canvas.clientWidth * scale;
    canvas.height = canvas.clientHeight * scale;
    const ctx = canvas.getContext("2d");
    if (!ctx) {
      return;
    }
    const pitch = Math.floor(canvas.height / ROWS);
    const height = pitch - ROW_GAP * scale;
    const perByte = canvas.width / this.#rowBytes;
    this.#pieces.forEach((piece, index) => {
      const row = this.#run.blocks.owner[piece.stay];
      const owner = this.#run.owners[row];
      const ink = piece.stay < 0 ? "free" : (this.#inks.get(owner?.scope) ?? "slate");
      const chosen = this.#view.chosen;
      const before = this.#pieces[index - 1];
      const start = piece.at * perByte;
      const end = (piece.at + piece.bytes) * perByte;
      for (let line = Math.floor(start / canvas.width); line * canvas.width < end; line++) {
        const left = Math.max(0, start - line * canvas.width);
        const width = Math.min(canvas.width, end - line * canvas.width) - left;
        const top = line * pitch + ROW_GAP * scale;
        ctx.globalAlpha = chosen < 0 || row === chosen || piece.stay < 0 ? 1 : 0.3;
        ctx.fillStyle = colour(index === this.#current ? "text" : ink);
        const isSought = index === this.#current || (chosen >= 0 && row === chosen);
        const shown = width > 4 * scale ? width - scale : Math.max(width, isSought ? 2 * scale : 0);
        ctx.fillRect(left, top, shown, height);
        writeInBar(ctx, owner?.name ?? "", left, width, top + height / 2);
      }
      if (before && before.offset + before.bytes < piece.offset) {
        ctx.globalAlpha = 1;
        ctx.fillStyle = colour("text");
        const top = Math.floor(start / canvas.width) * pitch + scale;
        ctx.fillRect((start % canvas.width) - scale, top, 2 * scale, pitch - scale);
      }
    });
  }
}

#include "interpret.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INSTRUCTIONS = 64, MOST_SLOTS = 128, MOST_OPERANDS = 4, NAME_BYTES = 64 };
enum { BLOCK_SLOT, BLOCK_SIZE_SLOT, THREAD_SLOT };

typedef enum { MOVE_32, MOVE_64, MAD_LOW, MAD_WIDE, LOAD, STORE } Code;

static const struct {
  const char *name;
  Code code;
  int operands;
} kInstructions[] = {
    {"mov.u32", MOVE_32, 2},     {"ld.param.u64", MOVE_64, 2},  {"cvta.to.global.u64", MOVE_64, 2},
    {"mad.lo.u32", MAD_LOW, 4},  {"mad.wide.u32", MAD_WIDE, 4}, {"ld.global.u32", LOAD, 2},
    {"st.global.u32", STORE, 2},
};

typedef struct {
  Code code;
  int operands[MOST_OPERANDS];
} Instruction;

// Registers, parameters and constants each have a slot.
typedef struct {
  unsigned blocks;
  int length, slot_count;
  Instruction instructions[MOST_INSTRUCTIONS];
  uint64_t slots[MOST_SLOTS];
  char names[MOST_SLOTS][NAME_BYTES];
} Program;

// Finds a slot, or adds one. Negative for what is neither known, a register nor a number.
static int slot_of(Program *program, const char *name, bool declares) {
  for (int i = 0; i < program->slot_count; i++) {
    if (strcmp(program->names[i], name) == 0) return i;
  }
  bool is_register = name[0] == '%' && name[1] == 'r' && !strchr(name, '+');
  if (program->slot_count == MOST_SLOTS || !(declares || is_register || isdigit(*name))) return -1;
  snprintf(program->names[program->slot_count], NAME_BYTES, "%s", name);
  program->slots[program->slot_count] = strtoull(name, NULL, 0);
  return program->slot_count++;
}

static CUresult read_instruction(Program *program, char *statement, bool *ended) {
  const char *separators = " \t\r\n,[]";
  char *rest, *word = strtok_r(statement, separators, &rest);
  *ended = !word || strcmp(word, "ret") == 0;
  if (*ended || strcmp(word, ".reg") == 0) return CUDA_SUCCESS;
  for (size_t i = 0; i < sizeof kInstructions / sizeof *kInstructions; i++) {
    if (strcmp(word, kInstructions[i].name) != 0 || program->length == MOST_INSTRUCTIONS) continue;
    Instruction *instruction = &program->instructions[program->length++];
    instruction->code = kInstructions[i].code;
    for (int n = 0; n < kInstructions[i].operands; n++) {
      char *operand = strtok_r(NULL, separators, &rest);
      instruction->operands[n] = operand ? slot_of(program, operand, false) : -1;
      REQUIRE(instruction->operands[n] >= 0, CUDA_ERROR_NOT_SUPPORTED,
              "the stand-in cannot interpret an operand of %s", word);
    }
    return CUDA_SUCCESS;
  }
  return reject(CUDA_ERROR_NOT_SUPPORTED, "the stand-in cannot interpret %s", word);
}

// The entry's text from its parameters on, which this takes apart.
static CUresult read_entry(Program *program, char *entry, const Signature *signature,
                           void **values) {
  char *rest, *body = strchr(entry, '{');
  *strchr(entry, ')') = 0;
  for (size_t i = 0; i < signature->count; i++) {
    char *name = strrchr(strtok_r(i ? NULL : entry, ",", &rest), ' ');
    int slot = name ? slot_of(program, name + 1, true) : -1;
    REQUIRE(slot >= 0 && signature->parameters[i].scalar_64, CUDA_ERROR_NOT_SUPPORTED,
            "the stand-in cannot interpret parameter %zu", i);
    memcpy(&program->slots[slot], values[i], sizeof(uint64_t));
  }
  bool ended = false;
  for (char *statement = strtok_r(body + 1, ";", &rest); statement && !ended;
       statement = strtok_r(NULL, ";", &rest)) {
    TRY(read_instruction(program, statement, &ended));
  }
  return CUDA_SUCCESS;
}

// Null for an address that would fault. The last region is remembered, for speed.
static uint32_t *word_at(uint64_t address, Region **last) {
  if (!*last || address - (*last)->start >= (*last)->size) *last = region_in(address, 1);
  if (!*last || address % sizeof(uint32_t)) {
    reject(CUDA_SUCCESS, "a kernel faults at %#" PRIx64, address);
    return NULL;
  }
  return (uint32_t *)((*last)->bytes + (address - (*last)->start));
}

static uint32_t mask_at(uint64_t address) {
  return was_device_address(address) ? JUNK * 0x01010101u : 0;
}

static bool run_thread(Program *program, Region **last) {
  uint64_t *slots = program->slots;
  for (int i = 0; i < program->length; i++) {
    const int *at = program->instructions[i].operands;
    uint32_t *word;
    switch (program->instructions[i].code) {
      case MOVE_32:
        slots[at[0]] = (uint32_t)slots[at[1]];
        break;
      case MOVE_64:
        slots[at[0]] = slots[at[1]];
        break;
      case MAD_LOW:
        slots[at[0]] = (uint32_t)(slots[at[1]] * slots[at[2]] + slots[at[3]]);
        break;
      case MAD_WIDE:
        slots[at[0]] = slots[at[1]] * slots[at[2]] + slots[at[3]];
        break;
      case LOAD:
        if (!(word = word_at(slots[at[1]], last))) return false;
        slots[at[0]] = *word ^ mask_at(slots[at[1]]);
        break;
      case STORE:
        if (!(word = word_at(slots[at[0]], last))) return false;
        *word = (uint32_t)slots[at[1]] ^ mask_at(slots[at[0]]);
        break;
    }
  }
  return true;
}

static void run_grid(const Operation *operation) {
  Program *program = operation->staging;
  uint64_t *slots = program->slots;
  Region *last = NULL;
  for (slots[BLOCK_SLOT] = 0; slots[BLOCK_SLOT] < program->blocks; slots[BLOCK_SLOT]++) {
    for (slots[THREAD_SLOT] = 0; slots[THREAD_SLOT] < slots[BLOCK_SIZE_SLOT];
         slots[THREAD_SLOT]++) {
      if (!run_thread(program, &last)) return;
    }
  }
}

CUresult interpret_later(Operation *operation, const char *text, const char *name,
                         const Signature *signature, void **values, unsigned blocks,
                         unsigned block_threads) {
  char heading[NAME_BYTES];
  snprintf(heading, sizeof heading, ".entry %s(", name);
  const char *start = strstr(text, heading);
  REQUIRE(start, CUDA_ERROR_NOT_SUPPORTED, "the stand-in cannot interpret %s", name);
  // It only passes time, of which the stand-in has none.
  if (strstr(start, "%globaltimer") && !strstr(start, "st.")) return CUDA_SUCCESS;

  Program *program = zeroed(sizeof *program);
  program->blocks = blocks;
  slot_of(program, "%ctaid.x", true);
  slot_of(program, "%ntid.x", true);
  slot_of(program, "%tid.x", true);
  program->slots[BLOCK_SIZE_SLOT] = block_threads;
  char *entry = strcpy(zeroed(strlen(start) + 1), start + strlen(heading));
  CUresult status = read_entry(program, entry, signature, values);
  free(entry);
  if (status) {
    free(program);
    return status;
  }
  operation->staging = program;
  operation->staging_bytes = sizeof *program;
  operation->run = run_grid;
  return CUDA_SUCCESS;
}

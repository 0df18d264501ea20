#include "ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char kSeparators[] = " \t\r\n,;[]";

typedef struct {
  const char *start;
  size_t length;
} Token;

// A token is a word, or one of ( ) { }. At the end of the text it is empty.
static Token next(const char **cursor) {
  const char *start = *cursor + strspn(*cursor, kSeparators);
  size_t length = strcspn(start, " \t\r\n,;[](){}");
  if (!length && *start) length = 1;
  *cursor = start + length;
  return (Token){start, length};
}

static bool same(Token a, Token b) {
  return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static bool is(Token token, const char *word) { return same(token, (Token){word, strlen(word)}); }

static bool begins(Token token, const char *prefix) {
  return strncmp(token.start, prefix, strlen(prefix)) == 0;
}

char *ptx_load(const char *image) {
  char *text = strdup(image);
  if (!text) abort();
  for (char *comment = text; (comment = strstr(comment, "//"));) {
    memset(comment, ' ', strcspn(comment, "\n"));
  }
  bool printable = true;
  int open_braces = 0;
  for (const unsigned char *at = (unsigned char *)text; *at; at++) {
    printable &= isspace(*at) || (*at >= ' ' && *at <= '~');
    open_braces += (*at == '{') - (*at == '}');
  }
  const char *cursor = text;
  if (printable && !open_braces && is(next(&cursor), ".version") && strstr(text, ".target")) {
    return text;
  }
  free(text);
  return NULL;
}

// Whether a body loads a parameter into a register, and converts that to a global address.
static bool is_used_as_address(const char *body, Token name) {
  Token loaded = {"", 0};
  for (Token token; (token = next(&body)).length && !is(token, ".entry");) {
    bool load = begins(token, "ld.param."), convert = begins(token, "cvta.to.global.");
    if (!load && !convert) continue;
    Token target = next(&body), source = next(&body);
    if (load && same(source, name)) loaded = target;
    if (convert && same(source, loaded)) return true;
  }
  return false;
}

// Reads what follows .param, such as ".u64 .ptr .align 4 name" or ".align 8 .b8 name[16]".
static bool read_parameter(const char **cursor, Parameter *parameter) {
  Token token;
  while ((token = next(cursor)).start[0] == '.') {
    if (begins(token, ".ptr")) parameter->pointer = true;
    if (token.length >= 6 && memcmp(*cursor - 6, ".align", 6) == 0) {
      next(cursor);
    } else if (token.length > 2 && strchr("usbf", token.start[1]) && isdigit(token.start[2])) {
      parameter->size = strtoul(token.start + 2, NULL, 10) / 8;
      parameter->scalar_64 = parameter->size == 8 && token.start[1] != 'f';
    }
  }
  if (**cursor == '[') {
    parameter->size *= strtoul(next(cursor).start, NULL, 10);
    parameter->scalar_64 = false;
  }
  parameter->pointer |= parameter->scalar_64 && is_used_as_address(*cursor, token);
  return token.length && parameter->size && parameter->size <= MAX_PARAMETER_BYTES;
}

static PtxResult read_signature(const char *cursor, Signature *signature) {
  for (Token token; !is(token = next(&cursor), "{");) {
    if (!token.length) return PTX_MALFORMED;
    if (is(token, ".param") &&
        (signature->count == MAX_PARAMETERS ||
         !read_parameter(&cursor, &signature->parameters[signature->count++]))) {
      return PTX_MALFORMED;
    }
    if (is(token, ".maxntid")) {
      signature->max_threads = 1;
      for (const char *ahead = cursor; isdigit((token = next(&ahead)).start[0]);) {
        signature->max_threads *= strtoul(token.start, NULL, 10);
      }
    }
  }
  return PTX_FOUND;
}

PtxResult ptx_find_entry(const char *text, const char *name, Signature *signature) {
  *signature = (Signature){0};
  for (Token token; (token = next(&text)).length;) {
    if (is(token, ".entry") && is(next(&text), name)) return read_signature(text, signature);
  }
  return PTX_ABSENT;
}

// SPDX-License-Identifier: Apache-2.0
// MATLAB's grammar, by recursive descent. It has no tokens of its own: what a space or a quote
// means depends on the brackets around it.
#include "import/matlab.h"

#include "base/memory.h"
#include "table/cells.h"

#include <string.h>

enum {
    MAX_NESTING = 64,
    QUOTED_BYTES = 24,
};

typedef struct parser {
    const char *start, *at, *end;
    uint32_t line, nesting;
    bool in_brackets; // where a space parts elements
    gm_arena *arena;
} parser;

// By falling strength of binding; a sign comes before those that it begins with.
static const struct {
    const char *sign, *function;
    int strength;
} OPERATORS[] = {
    {".^", "power", 9},   {"^", "mpower", 9},   {".*", "times", 7}, {"*", "mtimes", 7},
    {"./", "rdivide", 7}, {"/", "mrdivide", 7}, {"+", "plus", 6},   {"-", "minus", 6},
    {":", "colon", 5},    {"==", "eq", 4},      {"~=", "ne", 4},    {"<=", "le", 4},
    {">=", "ge", 4},      {"<", "lt", 4},       {">", "gt", 4},     {"&&", "and", 1},
    {"||", "or", 0},      {"&", "and", 3},      {"|", "or", 2},
};

enum {
    PREFIX_STRENGTH = 8,
    POWER_STRENGTH = 9
};

// ---- Characters ---------------------------------------------------------------------------------

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t';
}

static bool is_letter(char byte) {
    return (byte | ' ') >= 'a' && (byte | ' ') <= 'z';
}

static bool is_one_of(char byte, const char *set) {
    return byte && strchr(set, byte);
}

static bool starts_with(const parser *p, const char *text) {
    return strncmp(p->at, text, strlen(text)) == 0;
}

static size_t word_length(const char *text) {
    size_t length = is_letter(*text);
    while (length && (is_letter(text[length]) || gm_is_digit(text[length]) || text[length] == '_'))
        length++;
    return length;
}

static bool take_line_end(parser *p) {
    if (!gm_is_line_end(*p->at))
        return false;
    p->at += 1 + starts_with(p, "\r\n");
    p->line++;
    return true;
}

static void skip_to_line_end(parser *p) {
    while (p->at < p->end && !gm_is_line_end(*p->at))
        p->at++;
}

// The marks of a block comment stand alone on their lines.
static bool at_block_mark(const parser *p, const char *mark) {
    if (!starts_with(p, mark))
        return false;
    const char *before = p->at, *after = p->at + 2 + strspn(p->at + 2, " \t");
    while (before > p->start && is_blank(before[-1]))
        before--;
    return (before == p->start || gm_is_line_end(before[-1])) &&
           (!*after || gm_is_line_end(*after));
}

static void skip_comment(parser *p) {
    for (uint32_t depth = 0;;) {
        depth += at_block_mark(p, "%{");
        depth -= depth && at_block_mark(p, "%}");
        skip_to_line_end(p);
        if (!depth || !take_line_end(p))
            return;
        p->at += strspn(p->at, " \t");
    }
}

// Stops at a line's end, unless "..." continues the line.
static void skip_space(parser *p) {
    for (;;) {
        while (is_blank(*p->at))
            p->at++;
        if (*p->at == '%')
            skip_comment(p);
        if (*p->at != '.' || !starts_with(p, "..."))
            return;
        skip_to_line_end(p);
        take_line_end(p);
    }
}

static bool take(parser *p, const char *sign) {
    skip_space(p);
    bool found = starts_with(p, sign);
    p->at += found ? strlen(sign) : 0;
    return found;
}

static bool at_word(parser *p, const char *word) {
    skip_space(p);
    return word_length(p->at) == strlen(word) && starts_with(p, word);
}

static bool take_word(parser *p, const char *word) {
    return at_word(p, word) && take(p, word);
}

static gm_status unexpected(const parser *p) {
    if (p->at == p->end)
        return GM_FAIL(GM_ERROR_INPUT,
                       "line %u: the file ends inside a statement; copy or generate it again",
                       p->line);
    int length = (int)GM_MIN(strcspn(p->at, "\r\n"), QUOTED_BYTES);
    if (!length)
        return GM_M_REFUSE("line %u: the statement is not complete", p->line);
    return GM_M_REFUSE("line %u: \"%.*s\" is not understood", p->line, length, p->at);
}

static gm_status expect(parser *p, const char *sign) {
    return take(p, sign) ? GM_OK : unexpected(p);
}

// ---- Nodes --------------------------------------------------------------------------------------

static gm_status new_node(parser *p, gm_m_syntax syntax, const char *name, gm_m_node **node) {
    GM_TRY(GM_ARENA_NEW(p->arena, 1, *node));
    **node = (gm_m_node){.syntax = syntax, .line = p->line, .name = name};
    return GM_OK;
}

static void adopt(gm_m_node *parent, gm_m_node *child) {
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
}

static gm_status add_child(parser *p, gm_m_node *parent, gm_m_syntax syntax, const char *name) {
    gm_m_node *child = NULL;
    GM_TRY(new_node(p, syntax, name, &child));
    adopt(parent, child);
    return GM_OK;
}

// Replaces a node by a new one whose first child it is.
static gm_status wrap(parser *p, gm_m_syntax syntax, const char *name, gm_m_node **node) {
    gm_m_node *child = *node;
    GM_TRY(new_node(p, syntax, name, node));
    adopt(*node, child);
    return GM_OK;
}

static gm_status take_text(parser *p, size_t length, const char **text) {
    char *copy = NULL;
    GM_TRY(GM_ARENA_NEW(p->arena, length + 1, copy));
    *text = memcpy(copy, p->at, length);
    p->at += length;
    return GM_OK;
}

static gm_status take_name(parser *p, const char **name) {
    skip_space(p);
    return is_letter(*p->at) ? take_text(p, word_length(p->at), name) : unexpected(p);
}

static gm_status descend(parser *p) {
    if (++p->nesting > MAX_NESTING)
        return GM_M_REFUSE("line %u: it is nested past the limit of %d", p->line, MAX_NESTING);
    return GM_OK;
}

// ---- Numbers ------------------------------------------------------------------------------------

// Passes a matrix of nothing but numbers, and measures it; a second pass stores them.
static bool scan_numbers(parser *p, gm_m_node *literal, double *numbers) {
    size_t row = 0, column = 0;
    for (;;) {
        skip_space(p);
        bool closes = *p->at == ']';
        if (take_line_end(p) || ((closes || *p->at == ';') && ++p->at)) {
            if (column && (row ? column != literal->columns : column > GM_MAX_WIDTH))
                return false;
            literal->columns = column ? (uint32_t)column : literal->columns;
            row += column > 0;
            column = 0;
            if (!closes)
                continue;
            literal->rows = (uint32_t)row;
            return row <= GM_MAX_WIDTH;
        }
        double number = 0;
        p->at = gm_decimal_parse(p->at, p->end, '.', &number);
        if (!p->at || !is_one_of(*p->at, " \t,;]\r\n%"))
            return false;
        if (numbers)
            numbers[column * literal->rows + row] = number;
        column++;
        skip_space(p);
        p->at += *p->at == ',';
    }
}

// Leaves *node NULL where the matrix holds anything else.
static gm_status parse_plain_matrix(parser *p, gm_m_node **node) {
    parser trial = *p;
    gm_m_node shape = {0};
    if (!scan_numbers(&trial, &shape, NULL))
        return GM_OK;
    double *numbers = NULL;
    GM_TRY(new_node(p, GM_M_LITERAL, NULL, node));
    GM_TRY(GM_ARENA_NEW(p->arena, (uint64_t)shape.rows * shape.columns, numbers));
    (*node)->rows = shape.rows;
    (*node)->numbers = numbers;
    scan_numbers(p, *node, numbers);
    return GM_OK;
}

static gm_status parse_number(parser *p, gm_m_node **node) {
    double *number = NULL;
    GM_TRY(new_node(p, GM_M_LITERAL, NULL, node));
    GM_TRY(GM_ARENA_NEW(p->arena, 1, number));
    const char *after = gm_decimal_parse(p->at, p->end, '.', number);
    if (!after || is_letter(*after))
        return unexpected(p);
    p->at = after - (after[-1] == '.' && is_one_of(*after, "*/^'.")); // the point of 2./x
    (*node)->rows = (*node)->columns = 1;
    (*node)->numbers = number;
    return GM_OK;
}

// ---- Expressions --------------------------------------------------------------------------------

// NOLINTBEGIN(misc-no-recursion): descend bounds the depth

static gm_status parse_operators(parser *p, int least_strength, gm_m_node **node);

static gm_status parse_expression(parser *p, bool in_brackets, gm_m_node **node) {
    bool outside = p->in_brackets;
    p->in_brackets = in_brackets;
    gm_status status = parse_operators(p, 0, node);
    p->in_brackets = outside;
    return status;
}

static gm_status add_expression(parser *p, bool in_brackets, gm_m_node *parent) {
    gm_m_node *child = NULL;
    GM_TRY(parse_expression(p, in_brackets, &child));
    adopt(parent, child);
    return GM_OK;
}

static gm_status parse_string(parser *p, gm_m_node **node) {
    const char quote = *p->at, *close = p->at + 1;
    for (; *close != quote || close[1] == quote; close += 1 + (*close == quote))
        if (!*close || gm_is_line_end(*close))
            return unexpected(p);
    GM_TRY(new_node(p, GM_M_STRING, NULL, node));
    p->at++;
    GM_TRY(take_text(p, (size_t)(close - p->at), &(*node)->name));
    p->at++;
    return GM_OK;
}

static gm_status parse_matrix(parser *p, const char *close, gm_m_node **node) {
    GM_TRY(new_node(p, GM_M_OPERATOR, "vertcat", node));
    for (bool in_row = false; !take(p, close);) {
        if (take(p, ";") || take_line_end(p)) {
            in_row = false;
            continue;
        }
        if (!in_row)
            GM_TRY(add_child(p, *node, GM_M_OPERATOR, "horzcat"));
        in_row = true;
        GM_TRY(add_expression(p, true, (*node)->last));
        take(p, ",");
    }
    return GM_OK;
}

static gm_status parse_primary(parser *p, gm_m_node **node) {
    *node = NULL;
    if (take(p, "(")) {
        GM_TRY(parse_expression(p, false, node));
        return expect(p, ")");
    }
    if (take(p, "[")) {
        GM_TRY(parse_plain_matrix(p, node));
        return *node ? GM_OK : parse_matrix(p, "]", node);
    }
    if (take(p, "{")) {
        GM_TRY(new_node(p, GM_M_OPERATOR, "{}", node));
        GM_TRY(add_expression(p, true, *node));
        return expect(p, "}");
    }
    if (gm_is_digit(*p->at) || *p->at == '.')
        return parse_number(p, node);
    if (is_one_of(*p->at, "'\""))
        return parse_string(p, node);
    if (take_word(p, "end"))
        return new_node(p, GM_M_END, NULL, node);
    GM_TRY(new_node(p, take(p, "@") ? GM_M_AT : GM_M_NAME, NULL, node));
    return take_name(p, &(*node)->name);
}

static gm_status parse_arguments(parser *p, gm_m_syntax syntax, const char *close,
                                 gm_m_node **node) {
    GM_TRY(wrap(p, syntax, NULL, node));
    if (take(p, close))
        return GM_OK;
    do {
        GM_TRY(take(p, ":") ? add_child(p, *node, GM_M_COLON, NULL)
                            : add_expression(p, false, *node));
    } while (take(p, ","));
    return expect(p, close);
}

// A transposition binds as a power does, so an exponent takes none.
static gm_status parse_suffixes(parser *p, bool is_exponent, gm_m_node **node) {
    for (;;) {
        if (!p->in_brackets)
            skip_space(p);
        if (*p->at == '(' || *p->at == '{') {
            bool is_call = *p->at++ == '(';
            GM_TRY(
                parse_arguments(p, is_call ? GM_M_CALL : GM_M_BRACES, is_call ? ")" : "}", node));
        } else if (*p->at == '.' && is_letter(p->at[1])) {
            p->at++;
            GM_TRY(wrap(p, GM_M_FIELD, NULL, node));
            GM_TRY(take_name(p, &(*node)->name));
        } else if (!is_exponent && (*p->at == '\'' || starts_with(p, ".'"))) {
            p->at += 1 + (*p->at == '.');
            GM_TRY(wrap(p, GM_M_OPERATOR, "transpose", node));
        } else {
            return GM_OK;
        }
    }
}

static gm_status parse_operand(parser *p, int least_strength, gm_m_node **node) {
    skip_space(p);
    char sign = *p->at;
    if (!is_one_of(sign, "-+~")) {
        GM_TRY(parse_primary(p, node));
        return parse_suffixes(p, least_strength > POWER_STRENGTH, node);
    }
    p->at++;
    if (sign == '~' && is_one_of(p->at[strspn(p->at, " \t")], ",]"))
        return new_node(p, GM_M_NAME, "~", node);
    GM_TRY(parse_operators(p, GM_MAX(least_strength, PREFIX_STRENGTH), node));
    return sign == '+' ? GM_OK : wrap(p, GM_M_OPERATOR, sign == '-' ? "uminus" : "not", node);
}

// Takes the next operator if it binds strongly enough. In brackets, "a -b" is two elements.
static bool take_operator(parser *p, int least_strength, size_t *index) {
    parser ahead = *p;
    skip_space(&ahead);
    if (p->in_brackets && ahead.at > p->at && is_one_of(*ahead.at, "+-") && !is_blank(ahead.at[1]))
        return false;
    for (*index = 0; *index < GM_COUNT_OF(OPERATORS); ++*index)
        if (starts_with(&ahead, OPERATORS[*index].sign))
            return OPERATORS[*index].strength >= least_strength && take(p, OPERATORS[*index].sign);
    return false;
}

static gm_status parse_operators(parser *p, int least_strength, gm_m_node **node) {
    GM_TRY(descend(p));
    GM_TRY(parse_operand(p, least_strength, node));
    bool in_range = false; // a second colon gives the same range its step
    for (size_t index = 0; take_operator(p, least_strength, &index);) {
        gm_m_node *right = NULL;
        bool is_colon = *OPERATORS[index].sign == ':';
        if (!(is_colon && in_range))
            GM_TRY(wrap(p, GM_M_OPERATOR, OPERATORS[index].function, node));
        in_range = is_colon && !in_range;
        GM_TRY(parse_operators(p, OPERATORS[index].strength + 1, &right));
        adopt(*node, right);
        if (OPERATORS[index].strength == POWER_STRENGTH)
            GM_TRY(parse_suffixes(p, false, node));
    }
    p->nesting--;
    return GM_OK;
}

// ---- Statements ---------------------------------------------------------------------------------

static gm_status parse_block(parser *p, gm_m_node *parent);

static gm_status parse_assignment(parser *p, gm_m_node *statement) {
    gm_m_node *left = NULL;
    GM_TRY(parse_expression(p, false, &left));
    if (!take(p, "=")) {
        adopt(statement, left);
        return GM_OK;
    }
    GM_TRY(add_expression(p, false, statement));
    bool is_list = left->syntax == GM_M_OPERATOR && strcmp(left->name, "vertcat") == 0 &&
                   left->first && left->first == left->last;
    adopt(statement, is_list ? left->first->first : left);
    return GM_OK;
}

static gm_status expect_end(parser *p) {
    return take_word(p, "end") ? GM_OK : unexpected(p);
}

static gm_status parse_if(parser *p, gm_m_node *statement) {
    statement->syntax = GM_M_IF;
    do {
        GM_TRY(add_expression(p, false, statement));
        GM_TRY(parse_block(p, statement));
    } while (take_word(p, "elseif"));
    if (take_word(p, "else"))
        GM_TRY(parse_block(p, statement));
    return expect_end(p);
}

static gm_status parse_for(parser *p, gm_m_node *statement) {
    statement->syntax = GM_M_FOR;
    bool in_parentheses = take(p, "(");
    GM_TRY(take_name(p, &statement->name));
    GM_TRY(expect(p, "="));
    GM_TRY(add_expression(p, false, statement));
    if (in_parentheses)
        GM_TRY(expect(p, ")"));
    GM_TRY(parse_block(p, statement));
    return expect_end(p);
}

static gm_status parse_statement(parser *p, gm_m_node *statement) {
    static const char *const UNSUPPORTED[] = {"while", "switch",     "try",   "parfor",  "global",
                                              "load",  "persistent", "break", "continue"};
    for (size_t index = 0; index < GM_COUNT_OF(UNSUPPORTED); index++)
        if (at_word(p, UNSUPPORTED[index]))
            return GM_M_REFUSE("line %u: '%s' is not supported", p->line, UNSUPPORTED[index]);
    if (take_word(p, "if"))
        return parse_if(p, statement);
    if (take_word(p, "for"))
        return parse_for(p, statement);
    if (take_word(p, "return"))
        statement->syntax = GM_M_RETURN;
    else
        GM_TRY(parse_assignment(p, statement));
    bool ends = is_one_of(*p->at, ";,\r\n") || at_word(p, "end") || p->at == p->end;
    return ends || gm_is_line_end(*p->at) ? GM_OK : unexpected(p);
}

static void skip_separators(parser *p) {
    while (take(p, ";") || take(p, ",") || take_line_end(p))
        continue;
}

static gm_status parse_block(parser *p, gm_m_node *parent) {
    GM_TRY(descend(p));
    GM_TRY(add_child(p, parent, GM_M_LIST, NULL));
    gm_m_node *block = parent->last;
    for (skip_separators(p); p->at < p->end && !at_word(p, "end") && !at_word(p, "else") &&
                             !at_word(p, "elseif") && !at_word(p, "function");
         skip_separators(p)) {
        GM_TRY(add_child(p, block, GM_M_ASSIGN, NULL));
        GM_TRY(parse_statement(p, block->last));
    }
    p->nesting--;
    return GM_OK;
}

// NOLINTEND(misc-no-recursion)

// ---- Functions ----------------------------------------------------------------------------------

static gm_status parse_names(parser *p, const char *close, gm_m_node *list) {
    while (!take(p, close)) {
        GM_TRY(add_child(p, list, GM_M_NAME, "~"));
        if (!take(p, "~"))
            GM_TRY(take_name(p, &list->last->name));
        take(p, ",");
    }
    return GM_OK;
}

static gm_status parse_function(parser *p, gm_m_node *function) {
    GM_TRY(add_child(p, function, GM_M_LIST, NULL));
    if (take(p, "[")) {
        GM_TRY(parse_names(p, "]", function->last));
        GM_TRY(expect(p, "="));
    }
    GM_TRY(take_name(p, &function->name));
    if (take(p, "=")) {
        GM_TRY(add_child(p, function->last, GM_M_NAME, function->name));
        GM_TRY(take_name(p, &function->name));
    }
    GM_TRY(add_child(p, function, GM_M_LIST, NULL));
    if (take(p, "("))
        GM_TRY(parse_names(p, ")", function->last));
    return parse_block(p, function);
}

static parser start_parser(const gm_bytes *text) {
    const char *start = (const char *)text->data, *end = start + text->size;
    start += strncmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return (parser){start, start, end, .line = 1};
}

bool gm_m_is_code(const gm_bytes *text) {
    parser p = start_parser(text);
    skip_separators(&p);
    return take_word(&p, "function") && is_one_of(*p.at, " \t[");
}

gm_status gm_m_parse(const gm_bytes *text, gm_arena *arena, gm_m_node **functions) {
    parser p = start_parser(text);
    p.arena = arena;
    GM_TRY(new_node(&p, GM_M_LIST, NULL, functions));
    bool have_ends = false;
    for (skip_separators(&p); p.at < p.end || !(*functions)->first; skip_separators(&p)) {
        bool is_first = !(*functions)->first;
        if (!take_word(&p, "function"))
            return GM_FAIL(GM_ERROR_INPUT,
                           "line %u is outside a function, or ends a nested one; give the file "
                           "that genFunction writes, and not a script",
                           p.line);
        GM_TRY(add_child(&p, *functions, GM_M_FUNCTION, NULL));
        GM_TRY(parse_function(&p, (*functions)->last));
        // All have an `end` or none has, which shows a file that is cut inside its last function.
        have_ends = is_first ? at_word(&p, "end") : have_ends;
        if (have_ends)
            GM_TRY(expect_end(&p));
    }
    *functions = (*functions)->first;
    return GM_OK;
}

/* Parses the text of an `expr` by precedence climbing, and lowers it to nodes. */
#include "reader.h"

#include <math.h>

/* As in Python. */
enum { OR = 1, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER };

typedef struct operator_row {
    char text[4];
    char op[15];
    uint8_t precedence;
} operator_row;

/* Longer spellings come before those that they start with. */
static const operator_row binary_operators[] = {{"**", "Pow", POWER},
                                                {"*", "Mul", PRODUCT},
                                                {"/", "Div", PRODUCT},
                                                {"%", "Mod", PRODUCT},
                                                {"+", "Add", SUM},
                                                {"-", "Sub", SUM},
                                                {"<=", "LessOrEqual", COMPARISON},
                                                {">=", "GreaterOrEqual", COMPARISON},
                                                {"<", "Less", COMPARISON},
                                                {">", "Greater", COMPARISON},
                                                {"==", "Equal", COMPARISON},
                                                {"!=", "Equal", COMPARISON},
                                                {"and", "And", AND},
                                                {"&&", "And", AND},
                                                {"or", "Or", OR},
                                                {"||", "Or", OR}};

/* A value, a number, or else a node that is still to be added: the last one gives the result. */
typedef struct term {
    ge_value *value;
    const char *number;
    const char *op;
    ge_value_list inputs;
    ge_type cast;   /* for the op Cast */
    const char *at; /* its place in the text */
} term;

typedef struct parser {
    ge_graph_reader *reader;
    ge_module *module;
    const ge_tree *item;
    const char *label;
    const char *at;
    const char *counted; /* `characters` come before this, so that columns take linear time */
    int32_t characters;
    int32_t depth;
} parser;

/* -- Places and errors -- */

static ge_tree locate(parser *self, const char *at) {
    for (; self->counted < at; self->counted++) {
        self->characters += (*self->counted & 0xc0) != 0x80;
    }
    while (self->counted > at) {
        self->characters -= (*--self->counted & 0xc0) != 0x80;
    }
    ge_tree place = *self->item;
    place.column = place.text_column ? place.text_column + self->characters : place.column;
    ge_tree_locate(self->module, &place);
    return place;
}

GE_PRINTF(4, 5)
static ge_status fail(parser *self, ge_status status, const char *at, const char *format, ...) {
    GE_TRY(self->module->error.status);
    locate(self, at);
    va_list arguments;
    va_start(arguments, format);
    ge_module_fail_with(self->module, status, format, arguments);
    va_end(arguments);
    ge_error_append(&self->module->error, ", at column %d of the expression", self->characters + 1);
    return status;
}

static ge_status expected(parser *self, const char *what) {
    int length = *self->at != '\0';
    while (length > 0 && (self->at[length] & 0xc0) == 0x80) {
        length++;
    }
    if (length == 0) {
        return fail(self, GE_INVALID, self->at, "expected %s, but the text ends", what);
    }
    const char *hint = *self->at == '^'   ? " (a power is **)"
                       : *self->at == '=' ? " (equality is ==)"
                                          : "";
    return fail(self, GE_INVALID, self->at, "expected %s, but found '%.*s'%s", what, length,
                self->at, hint);
}

/* -- Tokens -- */

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool is_in_word(char letter) {
    return is_digit(letter) || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') ||
           letter == '_' || letter == '.' || (letter & 0x80);
}

static bool comes_next(parser *self, const char *token) {
    self->at += strspn(self->at, " \t\r\n");
    size_t length = strlen(token);
    return strncmp(self->at, token, length) == 0 &&
           !(is_in_word(*token) && is_in_word(self->at[length]));
}

static bool accept(parser *self, const char *token) {
    bool is_next = comes_next(self, token);
    self->at += is_next ? strlen(token) : 0;
    return is_next;
}

/* A name or a number. An exponent's sign is part of it. */
static size_t measure_word(const char *text) {
    size_t length = 0;
    size_t mantissa = strspn(text, "0123456789._");
    while (is_in_word(text[length]) ||
           (length == mantissa + 1 && mantissa > 0 && *text != '_' &&
            (text[mantissa] | 0x20) == 'e' && (text[length] == '-' || text[length] == '+'))) {
        length++;
    }
    return length;
}

/* The text lasts as long as the file's names do. */
static ge_status take_text(parser *self, size_t length, const char **text) {
    char *copy = ge_arena_allocate(self->reader->scope->arena, length + 1, 1);
    if (!copy) {
        return ge_module_fail_memory(self->module);
    }
    *text = memcpy(copy, self->at, length);
    self->at += length;
    return GE_OK;
}

/* -- Nodes -- */

/* Gives a term its value. That is `result`, unless it is NULL. */
static ge_status emit(parser *self, term *made, ge_value *result) {
    ge_tree place = locate(self, made->at);
    if (made->number) {
        place.text = made->number;
        GE_TRY(ge_read_literal(self->reader, &place, &made->value));
    }
    if (!made->op && !result) {
        return GE_OK;
    }
    ge_attribute to = {"to", GE_ATTRIBUTE_INT, .integer = made->cast};
    ge_node_spec spec = {.op = made->op ? made->op : "Identity",
                         .opset = self->reader->opset,
                         .name = self->label,
                         .inputs = made->op ? made->inputs.items : &made->value,
                         .input_count = made->op ? made->inputs.count : 1,
                         .outputs = result ? &result : NULL,
                         .output_count = 1,
                         .attributes = &to,
                         .attribute_count = made->cast != GE_TYPE_UNKNOWN};
    const ge_node *node = ge_ir_add_node(self->reader->graph, &spec);
    made->value = node ? node->outputs[0] : NULL;
    return self->module->error.status;
}

static ge_status add_operand(parser *self, term *node, term *operand) {
    GE_TRY(emit(self, operand, NULL));
    return GE_PUSH(&self->reader->node_arena, &node->inputs, operand->value)
               ? GE_OK
               : ge_module_fail_memory(self->module);
}

/* Replaces `first` by an op on it and on `second`, which may be NULL. */
static ge_status apply(parser *self, const char *op, const char *at, term *first, term *second) {
    term node = {.op = op, .at = at};
    GE_TRY(add_operand(self, &node, first));
    GE_TRY(second ? add_operand(self, &node, second) : GE_OK);
    *first = node;
    return GE_OK;
}

/* -- Arithmetic on numbers alone, which stays a literal: x * (1 / 255) takes the type of x -- */

static ge_status set_number(parser *self, term *number, const char *sign, const char *digits,
                            const char *fraction) {
    number->number = ge_arena_format(&self->reader->node_arena, "%s%s%s", sign, digits, fraction);
    return number->number ? GE_OK : ge_module_fail_memory(self->module);
}

static bool is_arithmetic(const term *operand) {
    return operand->number && ge_number_type(operand->number) != GE_BOOL;
}

static ge_status negate(parser *self, const char *at, term *operand) {
    if (!is_arithmetic(operand)) {
        return apply(self, "Neg", at, operand, NULL);
    }
    bool is_negative = *operand->number == '-';
    return set_number(self, operand, is_negative ? "" : "-", operand->number + is_negative, "");
}

static double calculate(const char *op, double a, double b) {
    return op[0] == '+'   ? a + b
           : op[0] == '-' ? a - b
           : op[0] == '/' ? a / b
           : op[1]        ? pow(a, b)
                          : a * b;
}

static ge_status combine(parser *self, const operator_row *row, const char *at, term *left,
                         term *right) {
    double a = 0;
    double b = 0;
    if (row->precedence >= SUM && row->text[0] != '%' && is_arithmetic(left) &&
        is_arithmetic(right) && ge_number_parse(left->number, GE_FLOAT64, &a) &&
        ge_number_parse(right->number, GE_FLOAT64, &b)) {
        double result = calculate(row->text, a, b);
        bool is_whole = ge_number_type(left->number) == GE_INT64 && row->text[0] != '/' &&
                        ge_number_type(right->number) == GE_INT64 && result == trunc(result);
        int64_t whole = fabs(result) < 0x1p53 ? (int64_t)result : 0;
        ge_number_text text =
            is_whole ? ge_number_format(GE_INT64, &whole) : ge_number_format(GE_FLOAT64, &result);
        /* Larger integers may have been rounded, and are left to the op. */
        if (!is_whole || fmax(fabs(result), fmax(fabs(a), fabs(b))) < 0x1p53) {
            bool needs_point = !is_whole && ge_number_type(text.text) == GE_INT64;
            return set_number(self, left, "", text.text, needs_point ? ".0" : "");
        }
    }
    GE_TRY(apply(self, row->op, at, left, right));
    return row->text[0] == '!' ? apply(self, "Not", at, left, NULL) : GE_OK;
}

/* -- The grammar -- */

static ge_status parse(parser *self, int precedence, term *result);

/* Letter case and underscores do not count, so leaky_relu is LeakyRelu. */
static bool spells(const char *word, const char *op) {
    for (;; word++, op++) {
        word += strspn(word, "_");
        op += strspn(op, "_");
        if (!*word || !ge_same_letter(*word, *op)) {
            return *word == *op;
        }
    }
}

/* A type's name is a Cast. Of two ops with one spelling, that which matches exactly wins. */
static ge_status find_function(parser *self, const char *word, term *call) {
    call->cast = ge_type_from_name(word);
    call->op = call->cast ? "Cast" : NULL;
    const ge_map *ops = &self->module->registry->ops;
    for (size_t i = 0; !call->cast && i < ops->capacity; i++) {
        const char *op = ops->entries[i].key;
        if (op && spells(word, op) && (!call->op || strcmp(word, op) == 0)) {
            call->op = op;
        }
    }
    const ge_schema *schema = NULL;
    ge_error error;
    ge_status status = ge_registry_resolve_op(self->module->registry, call->op ? call->op : word,
                                              self->reader->opset, &schema, &error);
    if (status != GE_OK) {
        return fail(self, status, call->at, "%s", error.message);
    }
    return schema->builtin == GE_BUILTIN_NONE
               ? GE_OK
               : fail(self, GE_INVALID, call->at, "%s needs a node of its own", call->op);
}

static ge_status parse_call(parser *self, const char *word, term *call) {
    GE_TRY(find_function(self, word, call));
    if (accept(self, ")")) {
        return GE_OK;
    }
    do {
        term argument;
        GE_TRY(parse(self, OR, &argument));
        GE_TRY(add_operand(self, call, &argument));
    } while (accept(self, ","));
    return accept(self, ")") ? GE_OK : expected(self, "',' or ')'");
}

static ge_status parse_word(parser *self, term *result) {
    bool is_quoted = accept(self, "`");
    size_t length = is_quoted ? strcspn(self->at, "`") : measure_word(self->at);
    if (length == 0) {
        return expected(self, is_quoted ? "a name" : "a value");
    }
    ge_tree name = locate(self, result->at);
    GE_TRY(take_text(self, length, &name.text));
    if (is_quoted && !accept(self, "`")) {
        return expected(self, "'`'");
    }
    if (!is_quoted && accept(self, "(")) {
        return parse_call(self, name.text, result);
    }
    if (is_quoted || ge_is_in_scope(self->reader, name.text)) {
        return ge_read_value(self->reader, &name, &result->value);
    }
    if (ge_number_type(name.text) != GE_TYPE_UNKNOWN) {
        result->number = name.text;
        return GE_OK;
    }
    return is_digit(*name.text)
               ? fail(self, GE_INVALID, result->at, "'%.80s' is no number and no value", name.text)
               : ge_read_value(self->reader, &name, &result->value);
}

static ge_status parse_operand(parser *self, term *result) {
    self->at += strspn(self->at, " \t\r\n");
    const char *at = self->at;
    *result = (term){.at = at};
    if (accept(self, "(")) {
        GE_TRY(parse(self, OR, result));
        return accept(self, ")") ? GE_OK : expected(self, "an operator or ')'");
    }
    if (accept(self, "-") || accept(self, "+")) {
        GE_TRY(parse(self, SIGN, result));
        return *at == '-' ? negate(self, at, result) : GE_OK;
    }
    if (accept(self, "not") || accept(self, "!")) {
        GE_TRY(parse(self, *at == '!' ? SIGN : NOT, result));
        return apply(self, "Not", at, result, NULL);
    }
    return parse_word(self, result);
}

static const operator_row *next_operator(parser *self) {
    for (size_t i = 0; i < GE_COUNT_OF(binary_operators); i++) {
        if (comes_next(self, binary_operators[i].text)) {
            return &binary_operators[i];
        }
    }
    return NULL;
}

/* Takes the operators that bind at least as tightly as `precedence`. */
static ge_status parse(parser *self, int precedence, term *result) {
    if (self->depth++ > GE_MAX_EXPRESSION_NESTING) {
        return fail(self, GE_LIMIT, self->at, "nesting is deeper than the limit of %d",
                    GE_MAX_EXPRESSION_NESTING);
    }
    GE_TRY(parse_operand(self, result));
    int last = 0;
    for (const operator_row *row; (row = next_operator(self)) && row->precedence >= precedence;
         last = row->precedence) {
        const char *at = self->at;
        if (last == COMPARISON && row->precedence == COMPARISON) {
            return fail(self, GE_INVALID, at, "comparisons cannot be chained; join them by 'and'");
        }
        self->at += strlen(row->text);
        term right;
        GE_TRY(parse(self, row->precedence == POWER ? SIGN : row->precedence + 1, &right));
        GE_TRY(combine(self, row, at, result, &right));
    }
    self->depth--;
    return GE_OK;
}

ge_status ge_read_expression(ge_graph_reader *reader, const ge_tree *text, const char *label,
                             ge_value *result) {
    parser self = {reader, reader->module, text, label, .depth = 0};
    GE_TRY(ge_tree_text(reader->module, text, "'expr'", &self.at));
    self.counted = self.at;
    term whole;
    GE_TRY(parse(&self, OR, &whole));
    return *self.at ? expected(&self, "an operator") : emit(&self, &whole, result);
}

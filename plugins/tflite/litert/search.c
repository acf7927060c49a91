/* Binary search in a sorted list, for buckets and lookup tables. */
#include "litert.h"

/* Below, at or above 0, as the element of `a` is less than that of `b`, equal, or neither. */
static int compare(const ge_tensor *a, int64_t i, const ge_tensor *b, int64_t j) {
    if (a->type == GE_INT64) {
        int64_t x = ((const int64_t *)a->data)[i];
        int64_t y = ((const int64_t *)b->data)[j];
        return x < y ? -1 : x != y;
    }
    if (a->type == GE_FLOAT64) {
        double x = ((const double *)a->data)[i];
        double y = ((const double *)b->data)[j];
        return x < y ? -1 : x != y;
    }
    ge_string x = ((const ge_string *)a->data)[i];
    ge_string y = ((const ge_string *)b->data)[j];
    size_t common = x.length < y.length ? x.length : y.length;
    int order = common ? memcmp(x.text, y.text, common) : 0;
    return order ? order : x.length < y.length ? -1 : x.length != y.length;
}

static void search(const ge_call *call, const void *context, int64_t first, int64_t end,
                   void *scratch) {
    (void)scratch;
    const ge_tensor *x = call->in[0];
    const ge_tensor *list = context;
    int64_t count = ge_tensor_count(list);
    bool is_exact = ge_node_int(call->node, "exact");
    for (int64_t i = first; i < end; i++) {
        int64_t low = 0;
        for (int64_t high = count; low < high;) {
            int64_t middle = low + (high - low) / 2;
            bool is_before = compare(x, i, list, middle) < 0;
            high = is_before ? middle : high;
            low = is_before ? low : middle + 1;
        }
        if (is_exact) {
            low = low > 0 && compare(x, i, list, low - 1) == 0 ? low - 1 : count;
        }
        ((int64_t *)call->out[0]->data)[i] = low;
    }
}

static ge_status run(ge_call *call) {
    enum { TYPICAL_STEPS = 16 };
    return litert_parallel(call, ge_tensor_count(call->in[0]), TYPICAL_STEPS, search, call->in[1]);
}

const ge_op litert_search[] = {
    {.name = "litert.Search",
     .inputs = "x:T sorted:T",
     .outputs = "y:int64",
     .types = "T:float64|int64|string",
     .attributes = "exact:int=0",
     .summary = "How many items of a sorted list are not above `x`. With `exact`, the index of "
                "`x`, or the list's length if it is not there.",
     .kernel = {.run = run}},
    {0},
};

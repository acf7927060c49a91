/* Picks the callee of a lowered call, and describes calls in errors. */
#include "call.h"

#include <gengine/kit/element.h>

#define CALLERS_SHOWN 4

ge_status ge_choice_pick(const ge_choice *choice, const ge_tensor *selector, int32_t *target,
                         ge_error *error) {
    const char *what = choice->is_switch ? "the condition of a Switch" : "the index of a Case";
    if (ge_tensor_count(selector) != 1) {
        return GE_FAIL_AT(error, GE_INVALID, &choice->location,
                          "%s must have one element, and is %s", what,
                          ge_tensor_text(selector).text);
    }
    int64_t index = choice->is_switch ? !*(const uint8_t *)selector->data
                                      : ge_load_integer(selector->type, selector->data);
    if (index < 0 || index >= choice->target_count) {
        return GE_FAIL_AT(error, GE_INVALID, &choice->location,
                          "%s is %lld, out of the range from 0 to %d", what, (long long)index,
                          choice->target_count - 1);
    }
    *target = choice->targets[index];
    return GE_OK;
}

ge_status ge_node_choose(const ge_node *node, const ge_tensor *const *in, int32_t *branch,
                         ge_error *error) {
    const ge_dispatch *dispatch = node->dispatch;
    *branch = dispatch->choices.count > 0 ? ~0 : 0;
    while (*branch < 0) {
        const ge_choice *choice = &dispatch->choices.items[~*branch];
        GE_TRY(ge_choice_pick(choice, in[choice->selector], branch, error));
    }
    return GE_OK;
}

ge_status ge_call_check(const ge_node *node, const ge_graph *callee, int32_t depth,
                        ge_error *error) {
    if (callee->failure) {
        ge_error_write(error, GE_INVALID, NULL, "%s", callee->failure);
        ge_error_add_call(error, (ge_call_site){.graph = callee, .caller = node}, 0);
        return GE_INVALID;
    }
    if (depth > GE_MAX_CALL_DEPTH) {
        ge_error_write(error, GE_LIMIT, NULL, "calls are nested more than %d deep",
                       GE_MAX_CALL_DEPTH);
        ge_error_at_node(error, node);
        return GE_LIMIT;
    }
    return GE_OK;
}

ge_error ge_describe_call(const ge_node *call, const ge_graph *callee) {
    const ge_location *place = &call->location;
    ge_error text = {0};
    ge_error_append(&text, "in graph '%.100s', called by '%.100s'", callee->name,
                    ge_node_label(call));
    if (place->line > 0) {
        ge_error_append(&text, " at %s%s%d:%d", place->file ? place->file : "",
                        place->file ? ":" : "", place->line, place->column);
    }
    if (call->inlined_from) {
        ge_error_append(&text, "; %.600s", call->inlined_from);
    }
    return text;
}

bool ge_error_add_call(ge_error *error, ge_call_site site, int32_t position) {
    if (position == CALLERS_SHOWN && site.depth > 0) {
        ge_error_append(error, "; and %d more calls", site.depth);
        return false;
    }
    if (site.tail_call) {
        ge_error_append(error, "; %s", ge_describe_call(site.tail_call, site.graph).message);
    }
    if (site.caller) {
        const ge_graph *callee = site.tail_call ? site.tail_call->graph : site.graph;
        ge_error_append(error, "; %s", ge_describe_call(site.caller, callee).message);
        if (site.caller->dispatch->over > 0) {
            ge_error_append(error, ", for row %lld", (long long)site.row);
        }
    }
    return true;
}

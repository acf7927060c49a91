/* Reads and checks the attributes of a tree ensemble: the lists of TreeEnsemble, where children are
 * indices, and those of the two older ops, where they are ids within a tree. */
#include "trees/forest.h"

#include <gengine/kit/map.h>
#include <stdlib.h>

enum { MOST_ITEMS = 1 << 28, MOST_TARGETS = 1 << 24 };

typedef struct reader {
    const ge_call *call;
    forest *to;
    ml_list modes, features, thresholds, missing, children[2], targets, weights;
    ml_list roots, is_leaf[2], members;                    /* of TreeEnsemble */
    ml_list tree_ids, node_ids, vote_trees, vote_node_ids; /* of the older ops */
    ge_lookup trees, nodes;
} reader;

static reader find_lists(const ge_node *node) {
    return (reader){
        .modes = ML_LIST(node, "nodes_modes"),
        .features = ML_LIST(node, "nodes_featureids"),
        .thresholds = ML_LIST(node, "nodes_values", "nodes_values_as_tensor", "nodes_splits"),
        .missing = ML_LIST(node, "nodes_missing_value_tracks_true"),
        .children = {ML_LIST(node, "nodes_falsenodeids"), ML_LIST(node, "nodes_truenodeids")},
        .targets = ML_LIST(node, "target_ids", "class_ids", "leaf_targetids"),
        .weights = ML_LIST(node, "target_weights", "target_weights_as_tensor", "class_weights",
                           "class_weights_as_tensor", "leaf_weights"),
        .roots = ML_LIST(node, "tree_roots"),
        .is_leaf = {ML_LIST(node, "nodes_falseleafs"), ML_LIST(node, "nodes_trueleafs")},
        .members = ML_LIST(node, "membership_values"),
        .tree_ids = ML_LIST(node, "nodes_treeids"),
        .node_ids = ML_LIST(node, "nodes_nodeids"),
        .vote_trees = ML_LIST(node, "target_treeids", "class_treeids"),
        .vote_node_ids = ML_LIST(node, "target_nodeids", "class_nodeids")};
}

static bool has_indices(const ge_node *node) {
    return ge_node_attribute(node, "tree_roots");
}

int64_t forest_target_count(const ge_node *node) {
    if (ge_node_output_count(node) == 2) {
        return ml_class_labels(node).count;
    }
    return ge_node_int(node, "n_targets");
}

/* Places the arrays in `block`, unless that is NULL, and returns their size. */
static size_t lay_out(const ge_node *node, const reader *self, char *block, forest *to) {
    size_t nodes = self->modes.count + (has_indices(node) ? self->weights.count : 0);
    size_t votes = nodes * sizeof *to->nodes;
    size_t members = votes + self->weights.count * sizeof *to->votes;
    size_t order = members + self->members.count * sizeof *to->members;
    size_t roots = order + nodes * sizeof *to->order;
    if (block) {
        *to = (forest){.node_count = (int32_t)nodes,
                       .nodes = (tree_node *)block,
                       .votes = (tree_vote *)(block + votes),
                       .members = (uint64_t *)(block + members),
                       .order = (int32_t *)(block + order),
                       .roots = (int32_t *)(block + roots)};
    }
    return roots + (self->roots.count + self->tree_ids.count + 1) * sizeof *to->roots;
}

size_t forest_bytes(const ge_node *node) {
    reader self = find_lists(node);
    return lay_out(node, &self, NULL, NULL);
}

/* ---- What both forms have ---- */

static ge_status check_lists(const reader *self, bool is_indexed) {
    const ml_list *per_node[] = {&self->features,
                                 &self->thresholds,
                                 &self->children[0],
                                 &self->children[1],
                                 self->missing.count ? &self->missing : &self->modes,
                                 is_indexed ? &self->is_leaf[0] : &self->tree_ids,
                                 is_indexed ? &self->is_leaf[1] : &self->node_ids};
    for (size_t i = 0; i < GE_COUNT_OF(per_node); i++) {
        GE_TRY(ml_check_count(self->call, per_node[i], self->modes.count, "as nodes_modes has"));
    }
    const ml_list *per_vote[] = {&self->targets, &self->vote_trees, &self->vote_node_ids};
    for (size_t i = 0; i < (is_indexed ? 1 : GE_COUNT_OF(per_vote)); i++) {
        GE_TRY(ml_check_count(self->call, per_vote[i], self->weights.count, "one for each weight"));
    }
    const ml_list *reals[] = {&self->thresholds, &self->weights, &self->members,
                              &self->to->ending.base};
    for (size_t i = 0; i < GE_COUNT_OF(reals); i++) {
        if (reals[i]->count &&
            (!ge_type_is_float(reals[i]->type) || reals[i]->count > MOST_ITEMS)) {
            return ge_call_fail(self->call, "%s must hold floats, and at most %d", reals[i]->name,
                                MOST_ITEMS);
        }
    }
    return GE_OK;
}

/* Reads an item that must be from 0 to `end` - 1. */
static ge_status read_index(const reader *self, const ml_list *list, int64_t at, int64_t end,
                            int32_t *index) {
    int64_t value = ml_integer(list, at);
    *index = (int32_t)value;
    if (value < 0 || value >= end) {
        return ge_call_fail(
            self->call, "item %" PRId64 " of %s is %" PRId64 ", which is not from 0 to %" PRId64,
            at, list->name, value, end - 1);
    }
    return GE_OK;
}

static uint64_t read_key(const reader *self, const ml_list *list, int64_t at) {
    double value = ml_real(list, at);
    return self->to->ending.is_double ? tree_key(GE_FLOAT64, &value)
                                      : tree_key(GE_FLOAT32, &(float){(float)value});
}

static ge_status read_test(const reader *self, int32_t at) {
    tree_ending *ending = &self->to->ending;
    tree_node *node = &self->to->nodes[at];
    node->threshold = read_key(self, &self->thresholds, at);
    node->takes_missing = self->missing.count && ml_integer(&self->missing, at);
    GE_TRY(read_index(self, &self->features, at, INT32_MAX, &node->feature));
    ending->features = ge_max(ending->features, node->feature + 1);
    return GE_OK;
}

/* With one target, ONNX Runtime takes only a leaf's first vote, and skl2onnx relies on that. */
static ge_status add_vote(const reader *self, int32_t at, tree_node *leaf) {
    if (self->to->ending.targets == 1 && leaf->count > 0) {
        return GE_OK;
    }
    tree_vote *vote = &self->to->votes[leaf->first + leaf->count++];
    double weight = tree_round(&self->to->ending, ml_real(&self->weights, at));
    vote->weight = weight == 0 ? 0 : weight;
    self->to->vote_count++;
    return read_index(self, &self->targets, at, self->to->ending.targets, &vote->target);
}

/* ---- TreeEnsemble: the leaves follow the branches ---- */

/* Each set ends at a NaN. */
static ge_status read_members(const reader *self, tree_node *node) {
    forest *to = self->to;
    node->first = to->member_count;
    while (to->member_count < self->members.count) {
        uint64_t member = read_key(self, &self->members, to->member_count);
        to->members[to->member_count++] = member;
        if (member == TREE_NAN) {
            return GE_OK;
        }
        node->count++;
    }
    return node->count ? GE_OK : ge_call_fail(self->call, "membership_values has too few sets");
}

static ge_status read_indexed(const reader *self) {
    forest *to = self->to;
    int32_t branches = (int32_t)self->modes.count, leaves = (int32_t)self->weights.count;
    for (int32_t i = 0, mode = 0; i < branches; i++) {
        tree_node *node = &to->nodes[i];
        GE_TRY(read_index(self, &self->modes, i, TREE_LEAF, &mode));
        node->mode = (uint8_t)mode;
        GE_TRY(read_test(self, i));
        GE_TRY(mode == TREE_MEMBER ? read_members(self, node) : GE_OK);
        for (int side = 0; side < 2; side++) {
            bool is_leaf = ml_integer(&self->is_leaf[side], i);
            GE_TRY(read_index(self, &self->children[side], i, is_leaf ? leaves : branches,
                              &node->next[side]));
            node->next[side] += is_leaf ? branches : 0;
        }
    }
    for (int32_t i = 0; i < leaves; i++) {
        to->nodes[branches + i] = (tree_node){.mode = TREE_LEAF, .first = i};
        GE_TRY(add_vote(self, i, &to->nodes[branches + i]));
    }
    for (int32_t *trees = &to->ending.trees; *trees < self->roots.count; ++*trees) {
        GE_TRY(read_index(self, &self->roots, *trees, branches, &to->roots[*trees]));
    }
    return GE_OK;
}

/* ---- The older ops: nodes have ids, and a tree starts at the first that is listed ---- */

static ge_lookup_key node_key(int32_t tree, int32_t id) {
    return ge_lookup_number((uint64_t)tree << 32 | (uint32_t)id);
}

/* Exporters mostly list a tree's nodes by id, and those need no place in the table. Else -1. */
static int32_t find_in_place(const reader *self, int32_t tree, int64_t id) {
    int32_t root = self->to->roots[tree];
    bool is_there = id >= 0 && id < self->to->node_count - root &&
                    ml_integer(&self->node_ids, root + id) == id &&
                    ml_integer(&self->tree_ids, root + id) == ml_integer(&self->tree_ids, root);
    return is_there ? root + (int32_t)id : -1;
}

static ge_status name_node(reader *self, int32_t at) {
    static const char *const modes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", NULL,         "LEAF"};
    forest *to = self->to;
    const char *word = ml_string(&self->modes, at).text;
    uint8_t *mode = &to->nodes[at].mode;
    while (*mode <= TREE_LEAF && !(modes[*mode] && strcmp(word, modes[*mode]) == 0)) {
        ++*mode;
    }
    if (*mode > TREE_LEAF) {
        return ge_call_fail(self->call, "'%.40s' is no mode of a node", word);
    }
    int64_t tree_id = ml_integer(&self->tree_ids, at);
    int32_t id, tree = ge_lookup_add(&self->trees, ge_lookup_number(tree_id), to->ending.trees);
    if (tree == to->ending.trees) {
        to->roots[to->ending.trees++] = at;
    }
    GE_TRY(read_index(self, &self->node_ids, at, INT32_MAX, &id));
    int32_t place = find_in_place(self, tree, id);
    if ((place >= 0 ? place : ge_lookup_add(&self->nodes, node_key(tree, id), at)) != at) {
        return ge_call_fail(self->call, "tree %" PRId64 " has two nodes %d", tree_id, id);
    }
    return GE_OK;
}

static ge_status find_node(const reader *self, const ml_list *trees, const ml_list *ids, int32_t at,
                           int32_t *found) {
    int64_t tree_id = ml_integer(trees, at), id = ml_integer(ids, at);
    int32_t tree = ge_lookup_find(&self->trees, ge_lookup_number(tree_id));
    *found = tree >= 0 ? find_in_place(self, tree, id) : -1;
    if (*found < 0 && id == (int32_t)id) {
        *found = ge_lookup_find(&self->nodes, node_key(tree, (int32_t)id));
    }
    if (*found < 0) {
        return ge_call_fail(self->call, "%s names node %" PRId64 ", which tree %" PRId64 " lacks",
                            ids->name, id, tree_id);
    }
    return GE_OK;
}

/* Sorts the votes by their leaves. Old exporters also give votes to branches, to no effect. */
static ge_status read_votes(const reader *self) {
    tree_node *nodes = self->to->nodes;
    for (int32_t i = 0, at = 0; i < self->weights.count; i++) {
        GE_TRY(find_node(self, &self->vote_trees, &self->vote_node_ids, i, &at));
        nodes[at].first++;
    }
    for (int32_t i = 0, end = 0; i < self->to->node_count; i++) {
        int32_t count = nodes[i].mode == TREE_LEAF ? nodes[i].first : 0;
        nodes[i].first = end;
        end += count;
    }
    for (int32_t i = 0, at = 0; i < self->weights.count; i++) {
        GE_TRY(find_node(self, &self->vote_trees, &self->vote_node_ids, i, &at));
        GE_TRY(nodes[at].mode == TREE_LEAF ? add_vote(self, i, &nodes[at]) : GE_OK);
    }
    return GE_OK;
}

static ge_status link_nodes(reader *self) {
    for (int32_t i = 0; i < self->to->node_count; i++) {
        GE_TRY(name_node(self, i));
    }
    for (int32_t i = 0; i < self->to->node_count; i++) {
        tree_node *node = &self->to->nodes[i];
        if (node->mode != TREE_LEAF) {
            GE_TRY(read_test(self, i));
            GE_TRY(find_node(self, &self->tree_ids, &self->children[0], i, &node->next[0]));
            GE_TRY(find_node(self, &self->tree_ids, &self->children[1], i, &node->next[1]));
        }
    }
    return read_votes(self);
}

static ge_status read_named(reader *self) {
    int64_t nodes = self->modes.count, trees = 0;
    for (int64_t i = 0; i < nodes; i++) {
        trees += i == 0 || ml_integer(&self->tree_ids, i) != ml_integer(&self->tree_ids, i - 1);
    }
    bool has_memory = ge_lookup_start(&self->trees, trees, calloc(1, ge_lookup_bytes(trees))) &&
                      ge_lookup_start(&self->nodes, nodes, calloc(1, ge_lookup_bytes(nodes)));
    ge_status status = has_memory ? link_nodes(self) : GE_NO_MEMORY;
    free(self->trees.slots);
    free(self->nodes.slots);
    return status;
}

/* ---- The whole ---- */

static void count_parents(forest *self) {
    for (int32_t i = 0; i < self->node_count; i++) {
        for (int side = 0; self->nodes[i].mode != TREE_LEAF && side < 2; side++) {
            self->nodes[self->nodes[i].next[side]].parents++;
        }
    }
}

/* Kahn's algorithm. Its stack grows down from the end of `order`, and it uses up the counts. */
static bool sort_nodes(forest *self) {
    int32_t sorted = 0, top = self->node_count;
    count_parents(self);
    for (int32_t i = self->node_count - 1; i >= 0; i--) {
        if (self->nodes[i].parents == 0) {
            self->order[--top] = i;
        }
    }
    while (top < self->node_count) {
        const tree_node *node = &self->nodes[self->order[top]];
        self->order[sorted++] = self->order[top++];
        for (int side = 0; node->mode != TREE_LEAF && side < 2; side++) {
            if (--self->nodes[node->next[side]].parents == 0) {
                self->order[--top] = node->next[side];
            }
        }
    }
    count_parents(self);
    for (int32_t i = 0; i < self->ending.trees; i++) {
        self->nodes[self->roots[i]].parents++;
    }
    return sorted == self->node_count;
}

static ge_status read_ending(const ge_call *call, tree_ending *ending) {
    const ge_node *node = call->node;
    int64_t targets = forest_target_count(node), transform = ge_node_int(node, "post_transform");
    int64_t aggregate = call->out_count == 2 ? TREE_SUM : ge_node_int(node, "aggregate_function");
    if (targets > MOST_TARGETS || transform < 0 || transform > ML_PROBIT || aggregate < 0 ||
        aggregate > TREE_MAX) {
        return ge_call_fail(call,
                            "n_targets, post_transform or aggregate_function is out of range");
    }
    *ending = (tree_ending){.is_double = call->in[0]->type == GE_FLOAT64,
                            .aggregate = aggregate,
                            .transform = transform,
                            .targets = (int32_t)targets,
                            .base = ML_LIST(node, "base_values", "base_values_as_tensor"),
                            .labels = ml_class_labels(node)};
    if (ending->base.count == 0 || (ending->base.count == 1 && ending->labels.count == 2)) {
        return GE_OK;
    }
    return ml_check_count(call, &ending->base, targets, "one for each score");
}

static void describe_votes(forest *self) {
    tree_ending *ending = &self->ending;
    ending->only_class = ending->labels.count == 2 && self->vote_count ? self->votes[0].target : -1;
    ending->is_probability = true;
    for (int32_t i = 0; i < self->vote_count; i++) {
        ending->only_class = self->votes[i].target == ending->only_class ? ending->only_class : -1;
        ending->is_probability &= !(self->votes[i].weight < 0);
    }
}

ge_status forest_read(const ge_call *call, void *block, forest *to) {
    reader self = find_lists(call->node);
    self.call = call;
    self.to = to;
    if (!block) {
        return GE_NO_MEMORY;
    }
    lay_out(call->node, &self, block, to);
    bool is_indexed = has_indices(call->node);
    GE_TRY(read_ending(call, &to->ending));
    GE_TRY(check_lists(&self, is_indexed));
    GE_TRY(is_indexed ? read_indexed(&self) : read_named(&self));
    describe_votes(to);
    return sort_nodes(to) ? GE_OK : ge_call_fail(call, "the nodes of a tree form a cycle");
}

/* Checks the kernels of attention for one query in each head. */
#include "check.h"

enum { MOST_HEADS = 9 };

static void check_head(const cpu_decode *job, const cpu_decode_head *head, float *wanted) {
    for (int64_t key = 0; key < job->keys; key++) {
        double sum = 0;
        for (int64_t i = 0; i < job->key_size; i++) {
            sum += (double)head->query[i] * head->keys[key * job->key_stride + i];
        }
        wanted[key] = (float)sum;
    }
    check_close(head->scores, wanted, job->keys, 1e-4);
    for (int64_t i = 0; i < job->value_size; i++) {
        double sum = 1;
        for (int64_t key = 0; key < job->keys; key++) {
            sum += (double)head->scores[key] * head->values[key * job->value_stride + i];
        }
        wanted[i] = (float)sum;
    }
    check_close(head->result, wanted, job->value_size, 1e-5);
}

/* Each `members` heads in a row share their keys and values. */
static void check_heads(const cpu_kernels *table, int64_t count, int64_t members, int64_t keys) {
    check_case("%d heads in groups of %d, %d keys", (int)count, (int)members, (int)keys);
    cpu_decode_head heads[MOST_HEADS];
    cpu_decode job = {heads, count, keys, .key_size = check_between(1, 4) * table->gemm->lanes,
                      .value_size = check_between(1, 4) * table->gemm->lanes};
    job.key_stride = job.key_size + CHECK_ONE_OF(0, 3, 64);
    job.value_stride = job.value_size + CHECK_ONE_OF(0, 5);
    for (int64_t h = 0; h < count; h++) {
        heads[h] =
            h % members
                ? heads[h - 1]
                : (cpu_decode_head){
                      .keys = check_floats((keys - 1) * job.key_stride + job.key_size, 1),
                      .values = check_floats((keys - 1) * job.value_stride + job.value_size, 1)};
        heads[h].query = check_floats(job.key_size, 1);
        heads[h].scores = check_bytes(keys * sizeof(float));
        heads[h].result = check_bytes(job.value_size * sizeof(float));
        for (int64_t i = 0; i < job.value_size; i++) {
            heads[h].result[i] = 1;
        }
    }
    table->decode->score(&job);
    table->decode->add_values(&job);
    float *wanted = check_floats(keys + job.value_size, 0);
    for (int64_t h = 0; h < count; h++) {
        check_head(&job, &heads[h], wanted);
    }
}

void check_decode(const cpu_kernels *table) {
    for (int64_t keys = 1; keys < 100; keys += keys < 20 ? 1 : 13) {
        for (int64_t members = 1; members <= 5; members++) {
            check_heads(table, check_between(1, MOST_HEADS), members, keys);
        }
    }
}

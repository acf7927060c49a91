/* The inner values of a reference run, against which diff checks those of another run. */
#ifndef CLI_LEDGER_H
#define CLI_LEDGER_H

#include "compare.h"

typedef struct ledger ledger;

ledger *ledger_create(const options *arguments);
void ledger_destroy(ledger *values);

/* Two observers, whose `user` is the ledger. The reference model must outlive it. */
void ledger_record(void *user, const ge_event *event);
void ledger_compare(void *user, const ge_event *event);
/* Call it before each run that is compared. What has strayed so far is kept. */
void ledger_rewind(ledger *values);

/* Names the first node that strayed, in the reference's order. True if none did. */
bool ledger_print_verdict(const ledger *values, bool outputs_agree);

#endif

/* Ctrl-C, a request to terminate and a hang-up: cancel the runs, clean up, and die of the signal.
 * Only the main thread calls these, but for was_interrupted. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include <gengine/gengine.h>

/* Whether a signal waits for the clean-up. At first it ends the process at once. Returns the
 * setting that it replaces. */
bool interrupt_defer(bool defers);
/* Defers signals, and has them cancel this session's run. */
bool interrupt_watch(ge_session *session, ge_error *error);
void interrupt_unwatch(ge_session *session);
bool was_interrupted(void);
/* Dies of the signal if one came, so that a shell knows to stop its script or loop too. */
void interrupt_finish(void);

#endif

/* The compiler. Failures go to module->error. */
#ifndef GE_CORE_COMPILER_COMPILE_H
#define GE_CORE_COMPILER_COMPILE_H

#include "compiler/passes/passes.h"

/* The module must be verified. */
ge_status ge_compile_module(ge_module *module, const ge_compile_options *options,
                            ge_program **program);

/* ---- Its first steps, which change the module as it was read ---- */

/* feedback.c: applies ge_model_options.states. It comes before verifying. */
ge_status ge_module_make_states(ge_module *module, const char *const *requests);
/* options.c: leaves the main graph only the outputs named, if any are. It comes before verifying.
 */
ge_status ge_module_choose_outputs(ge_module *module, const char *const *names);
/* options.c: applies the shapes and extra outputs that the caller asked for. */
ge_status ge_module_apply_options(ge_module *module, const ge_model_options *options);
/* lower_while.c: turns a While into a Call of new graphs. */
ge_status ge_lower_while(ge_node *node);
/* lower_calls.c: turns all control flow into calls with a dispatch. */
ge_status ge_lower_control_flow(ge_module *module);
/* lower_state.c: after that, turns all state into inputs and outputs of the main graph. */
ge_status ge_lower_state(ge_compiler *compiler);

#endif

/* LSTM, GRU and RNN, in float32. */
#ifndef CPU_RECURRENT_RECURRENT_H
#define CPU_RECURRENT_RECURRENT_H

#include <gengine/plugin.h>

extern const ge_phases cpu_recurrent_kernel;

#endif

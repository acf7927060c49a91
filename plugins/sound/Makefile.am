plugin_LTLIBRARIES += lib/gengine/sound.la
lib_gengine_sound_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/sound
lib_gengine_sound_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_sound_la_LIBADD = -lm
lib_gengine_sound_la_SOURCES = \
	plugins/sound/dft.c plugins/sound/features.c plugins/sound/filters.c \
	plugins/sound/filters.h plugins/sound/framing.c plugins/sound/framing.h \
	plugins/sound/micro.c plugins/sound/overlap.c plugins/sound/plugin.c \
	plugins/sound/settings.c plugins/sound/settings.h plugins/sound/sound.h \
	plugins/sound/fft/fft.h plugins/sound/fft/long.c plugins/sound/fft/plan.c \
	plugins/sound/kernels/avx2.c plugins/sound/kernels/bands.h \
	plugins/sound/kernels/fixed_point.h plugins/sound/kernels/generic.c \
	plugins/sound/kernels/kernels.h plugins/sound/kernels/lanes.h \
	plugins/sound/kernels/passes.h plugins/sound/kernels/plans.h \
	plugins/sound/kernels/table.h plugins/sound/kernels/transforms.h

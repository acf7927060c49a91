plugin_LTLIBRARIES += lib/gengine/ml.la
lib_gengine_ml_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/ml
lib_gengine_ml_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_ml_la_LIBADD = -lm
lib_gengine_ml_la_SOURCES = \
	plugins/ml/encoders.c plugins/ml/features.c plugins/ml/linear.c plugins/ml/lists.c \
	plugins/ml/lists.h plugins/ml/ml.h plugins/ml/plugin.c plugins/ml/scores.c \
	plugins/ml/scores.h plugins/ml/supports.c plugins/ml/supports.h plugins/ml/svm.c \
	plugins/ml/trees/ensemble.c plugins/ml/trees/forest.h plugins/ml/trees/kernel.c \
	plugins/ml/trees/pack.c plugins/ml/trees/packed.h plugins/ml/trees/read.c \
	plugins/ml/trees/walk.h

noinst_LTLIBRARIES += lib/libexecutor.la
lib_libexecutor_la_CPPFLAGS = $(LIBRARY_CPPFLAGS) -I$(srcdir)/core -I$(srcdir)/executor
lib_libexecutor_la_SOURCES = \
	executor/cgroup.c executor/denormals.h executor/deque.h executor/loop.c executor/pool.c \
	executor/pool.h executor/reference.c executor/reference.h executor/run.c executor/run.h \
	executor/seat.h executor/sleep.c executor/spin.h executor/sysfs.c executor/sysfs.h \
	executor/topology.c executor/topology.h executor/worker.c

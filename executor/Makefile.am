noinst_LTLIBRARIES += lib/libexecutor.la
lib_libexecutor_la_CPPFLAGS = $(LIBRARY_CPPFLAGS) -I$(srcdir)/core -I$(srcdir)/executor
lib_libexecutor_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
lib_libexecutor_la_SOURCES = \
	executor/block.c executor/block.h executor/cache.c executor/cgroup.c \
	executor/denormals.h executor/deque.h executor/drive.c executor/dynamic.c \
	executor/executor.c executor/executor.h executor/explain.c \
	executor/foresee.c executor/frame.c \
	executor/frame.h executor/link.c executor/loop.c executor/order.c executor/overlap.c \
	executor/pace.c executor/pace.h executor/placement.c executor/plan.c executor/plan.h \
	executor/planner.h executor/pool.c executor/pool/pool.h executor/reference.c \
	executor/reference.h executor/resolve.c executor/run.c executor/run.h \
	executor/schedule.c executor/schedule.h executor/seat.h executor/share.c \
	executor/shelf.h executor/sleep.c executor/spin.h executor/step.c executor/sysfs.c \
	executor/sysfs.h executor/topology.c executor/topology.h executor/worker.c

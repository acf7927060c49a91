noinst_LTLIBRARIES += lib/libexecutor.la
lib_libexecutor_la_CPPFLAGS = $(LIBGENGINE_CPPFLAGS) -I$(srcdir)/core -I$(srcdir)/executor
lib_libexecutor_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
lib_libexecutor_la_SOURCES = \
	executor/memory/block.c executor/memory/block.h executor/memory/free_list.h \
	executor/memory/state_cell.h executor/memory/text.c executor/memory/text.h \
	executor/plan/alias.c executor/plan/call_fast_paths.c executor/plan/call_shapes.c \
	executor/plan/drift.h executor/plan/explain.c executor/plan/order.c \
	executor/plan/placement.c executor/plan/plan.c executor/plan/plan.h \
	executor/plan/planner.h executor/plan/schedule.c executor/plan/schedule.h \
	executor/plan/state_order.c executor/plan/steps.c executor/plan/storage.c \
	executor/pool/cgroup.c executor/pool/denormals.h executor/pool/deque.h \
	executor/pool/detached.c executor/pool/latch.h \
	executor/pool/parallel_loop.c executor/pool/pool.c executor/pool/pool.h \
	executor/pool/sleep.c executor/pool/spin.h executor/pool/sysfs.c executor/pool/topology.c \
	executor/pool/topology.h executor/pool/worker.c executor/pool/worker.h \
	executor/run/bursts.c executor/run/call_frame.c executor/run/call_frame.h executor/run/growth.c \
	executor/run/control_flow.c executor/run/dynamic.c executor/run/executor.c \
	executor/run/executor.h executor/run/parallel_for.c executor/run/plan_cache.c \
	executor/run/control_flow.h executor/run/map.c executor/run/map.h \
	executor/run/ports.c executor/run/reference.c executor/run/run.c executor/run/run.h \
	executor/run/step.c executor/run/step.h executor/run/thread.c \
	executor/stream/lane.c executor/stream/lane.h executor/stream/pipeline.c \
	executor/stream/pipeline.h

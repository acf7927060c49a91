plugin_LTLIBRARIES += lib/gengine/image.la
lib_gengine_image_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/image $(IMAGE_CFLAGS)
lib_gengine_image_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_image_la_LIBADD = $(IMAGE_LIBS) -lm
lib_gengine_image_la_SOURCES = \
	plugins/image/jpeg.c plugins/image/picture.h plugins/image/plugin.c plugins/image/png.c

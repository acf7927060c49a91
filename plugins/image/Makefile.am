plugin_LTLIBRARIES += lib/gengine/image.la
lib_gengine_image_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/image $(IMAGE_CFLAGS)
lib_gengine_image_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_image_la_LIBADD = $(IMAGE_LIBS) -lm
lib_gengine_image_la_SOURCES = \
	plugins/image/decoder.c plugins/image/decoder.h plugins/image/exif.c plugins/image/jpeg.c \
	plugins/image/plugin.c plugins/image/png.c plugins/image/pnm.c plugins/image/store.c

if WITH_BMP
lib_gengine_image_la_SOURCES += plugins/image/bmp.c
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_BMP
endif

if WITH_GIF
lib_gengine_image_la_SOURCES += plugins/image/gif.c
lib_gengine_image_la_LIBADD += -lgif
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_GIF
endif

## libtiff is not linked: see tiff_reader.h.
if WITH_TIFF
lib_gengine_image_la_SOURCES += \
	plugins/image/tiff.c plugins/image/tiff_file.c plugins/image/tiff_reader.h \
	plugins/image/tiff_samples.c
lib_gengine_image_la_CPPFLAGS += $(TIFF_CFLAGS)
lib_gengine_image_la_LIBADD += $(DL_LIBS) -lz
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_TIFF
endif

if WITH_WEBP
lib_gengine_image_la_SOURCES += plugins/image/webp.c
lib_gengine_image_la_CPPFLAGS += $(WEBP_CFLAGS)
lib_gengine_image_la_LIBADD += $(WEBP_LIBS)
else
lib_gengine_image_la_CPPFLAGS += -DIMAGE_WITHOUT_WEBP
endif

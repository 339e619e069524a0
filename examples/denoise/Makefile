CFLAGS = -O3 -Wall

denoise: main.o filters.o
	$(CC) $(CFLAGS) -o $@ $^

main.o filters.o: filters.h

check: denoise
	test "$$(./denoise 300 200 2)" = "checksum 2908033195" && echo passed

clean:
	rm -f denoise *.o

.PHONY: check clean

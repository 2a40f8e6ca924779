/* Exits with BearSSL's verdict on a certificate: bearssl_check CA.der SERVER.der NAME */
#include <bearssl.h>
#include <stdio.h>
#include <string.h>

static unsigned char ca[4096], server[4096], dn[512];
static size_t dn_length;

static size_t slurp(const char *path, unsigned char *into) {
    FILE *file = fopen(path, "rb");
    size_t length = fread(into, 1, 4096, file);
    fclose(file);
    return length;
}

static void append_dn(void *unused, const void *part, size_t length) {
    (void)unused;
    memcpy(dn + dn_length, part, length);
    dn_length += length;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 255;
    br_x509_decoder_context decoder;
    br_x509_decoder_init(&decoder, append_dn, NULL);
    br_x509_decoder_push(&decoder, ca, slurp(argv[1], ca));
    br_x509_trust_anchor anchor = {{dn, dn_length}, BR_X509_TA_CA, *br_x509_decoder_get_pkey(&decoder)};

    br_x509_minimal_context check;
    br_x509_minimal_init_full(&check, &anchor, 1);
    size_t length = slurp(argv[2], server);
    check.vtable->start_chain(&check.vtable, argv[3]);
    check.vtable->start_cert(&check.vtable, (uint32_t)length);
    check.vtable->append(&check.vtable, server, length);
    check.vtable->end_cert(&check.vtable);
    return (int)check.vtable->end_chain(&check.vtable);
}

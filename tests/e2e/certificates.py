"""Certificates for TLS servers on loopback."""

import ssl
import subprocess


def certificate(folder, name, names="DNS:localhost,IP:127.0.0.1", issuer=None):
    """Writes NAME.pem and NAME.key. Without an issuer, it is its own authority."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName={names}"]
    command += ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else []
    subprocess.run(
        [*command, "-out", f"{name}.pem", "-keyout", f"{name}.key"], cwd=folder, check=True, capture_output=True
    )
    return folder / f"{name}.pem"


def server_context(pem):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, pem.with_suffix(".key"))
    return context

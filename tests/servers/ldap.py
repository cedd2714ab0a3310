"""A real OpenLDAP server in a temporary folder: `with LdapServer() as server: ... server.url`."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import ldap3
import pytest
import trustme

BASE = "dc=example,dc=com"
READER = f"cn=reader,{BASE}"
PASSWORD = "a-reader-s-password"

# The attributes that Active Directory has and OpenLDAP lacks, as Microsoft defines them.
_CONFIG = """\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
attributetype (1.2.840.113556.1.4.2 NAME 'objectGUID' SYNTAX 1.3.6.1.4.1.1466.115.121.1.40)
attributetype (1.2.840.113556.1.4.146 NAME 'objectSid' SYNTAX 1.3.6.1.4.1.1466.115.121.1.40)
attributetype (1.2.840.113556.1.4.221 NAME 'sAMAccountName' SYNTAX 1.3.6.1.4.1.1466.115.121.1.15)
attributetype (1.2.840.113556.1.2.141 NAME 'department' SYNTAX 1.3.6.1.4.1.1466.115.121.1.15)
attributetype (1.2.840.113556.1.4.8 NAME 'userAccountControl' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27)
attributetype (1.2.840.113556.1.4.98 NAME 'primaryGroupID' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27)
attributetype (1.2.840.113556.1.4.159 NAME 'accountExpires' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27)
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile {folder}/server.pem
TLSCertificateKeyFile {folder}/server.pem
sizelimit {limit}
database mdb
dbnosync
maxsize 1000000000
suffix "{base}"
rootdn "cn=admin,{base}"
rootpw admin
directory {folder}
"""


class LdapServer:
    """`limit` is the most entries that a search by `READER` returns. `stop` and `start` keep the data and the port."""

    def __init__(self, limit="unlimited"):
        self._limit = limit

    def __enter__(self):
        self._program = shutil.which("slapd", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self._program:
            pytest.skip("OpenLDAP is not installed: apt-get install slapd")
        self._folder = Path(tempfile.mkdtemp(prefix="reach-ldap-"))
        authority, self.ca_file = trustme.CA(), self._folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(self._folder / "server.pem")
        (self._folder / "slapd.conf").write_text(_CONFIG.format(folder=self._folder, base=BASE, limit=self._limit))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.url = f"ldap://127.0.0.1:{probe.getsockname()[1]}"
        self.start()
        self.add(BASE, ["dcObject", "organization"], o="Example")
        self.add(READER, "person", sn="reader", userPassword=PASSWORD)
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        command = [self._program, "-f", self._folder / "slapd.conf", "-h", self.url, "-d", "0"]
        self._process = subprocess.Popen(command)
        while self._process.poll() is None:
            try:
                server = ldap3.Server(self.url, get_info=ldap3.NONE)
                self.admin = ldap3.Connection(server, f"cn=admin,{BASE}", "admin", True, raise_exceptions=True)
                return
            except ldap3.core.exceptions.LDAPSocketOpenError:
                time.sleep(0.02)
        raise AssertionError("slapd did not start")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def add(self, dn, classes, **attributes):
        self.admin.add(dn, classes, attributes)
        return dn

    def add_person(self, uid, **more):
        fields = {"cn": uid.title(), "sn": uid, "mail": f"{uid}@example.com", **more}
        return self.add(f"uid={uid},{BASE}", ["inetOrgPerson", "extensibleObject"], **fields)

    def add_group(self, name, *members, **more):
        return self.add(f"cn={name},{BASE}", ["groupOfNames", "extensibleObject"], member=list(members), **more)

    def change(self, dn, **attributes):
        self.admin.modify(dn, {name: [(ldap3.MODIFY_REPLACE, [value])] for name, value in attributes.items()})

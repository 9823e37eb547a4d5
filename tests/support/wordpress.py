"""Debian's WordPress, as it comes, with MariaDB on a socket and PHP's own server on loopback."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.running import wait_for

# .ci/run unpacks the packages here. Installing them would start a database and a web server.
UNPACKED = Path(__file__).parents[2] / ".cache/wordpress"
THEMES = ("twentytwentythree", "twentytwentyone")  # one is made of blocks, and one is classic

_CONSTANTS = {
    "DB_NAME": "blog",
    "DB_USER": "root",
    "DB_PASSWORD": "",
    "DB_CHARSET": "utf8mb4",
    "DISABLE_WP_CRON": True,
    "WP_HTTP_BLOCK_EXTERNAL": True,
}
_INSTALL = """
require ABSPATH . 'wp-admin/includes/upgrade.php';
wp_install('The Workshop', 'editor', 'editor@blog.test', true, '', 'for this test');
"""
_SET_UP = """
switch_theme($given);
$GLOBALS['wp_rewrite']->set_permalink_structure('/%year%/%monthnum%/%postname%/');
update_option('show_avatars', 0);
"""
_PUBLISH = """
require_once ABSPATH . 'wp-admin/includes/taxonomy.php';
foreach ($given as $post) {
    $post['post_category'] = [wp_create_category($post['category'])];
    $id = wp_insert_post($post + ['post_status' => 'publish', 'post_author' => 1]);
    foreach ($post['comments'] as $text) {
        wp_insert_comment(['comment_post_ID' => $id, 'comment_author' => 'A reader', 'comment_content' => $text]);
    }
    echo get_permalink($id), "\\n";
}
flush_rewrite_rules(false);
"""


def _php_literal(value):
    return "json_decode(hex2bin('" + json.dumps(value).encode().hex() + "'), true)"


class WordPress:
    def __init__(self, folder):
        self._folder, self._root = folder, folder / "wordpress"
        self._sockets = tempfile.TemporaryDirectory()  # a socket's path must be short
        self._socket = f"{self._sockets.name}/db"
        self._env = os.environ | {"LD_LIBRARY_PATH": str(next(UNPACKED.glob("usr/lib/*-linux-gnu")))}
        self._database = self._server = None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._address = free.getsockname()
        self.origin = "http://{}:{}".format(*self._address)

    def start(self, theme):
        self._copy_files()
        self._run(
            [
                UNPACKED / "usr/bin/mariadb-install-db",
                *self._of_the_database,
                "--auth-root-authentication-method=normal",
            ]
        )
        self.start_database()
        self._run(
            [UNPACKED / "usr/bin/mariadb", "--no-defaults", "-uroot", "-S", self._socket, "-e", "CREATE DATABASE blog"]
        )
        self.call(_INSTALL, before="define('WP_INSTALLING', true);")
        self.call(_SET_UP, theme)
        # With no router, PHP's server gives each path that is not a file to index.php.
        command = [*self._php, "-S", self.origin.removeprefix("http://")]
        self._server = subprocess.Popen(command, cwd=self._root, stderr=subprocess.DEVNULL)
        wait_for(lambda: _responses(socket.AF_INET, self._address))

    def _copy_files(self):
        """Debian links some files to other packages, by paths that lead into the unpacked tree or to nothing."""
        shutil.copytree(UNPACKED / "usr/share/wordpress", self._root, symlinks=True)
        for link in [path for path in self._root.rglob("*") if path.is_symlink()]:
            place = os.path.join("/usr/share/wordpress", link.parent.relative_to(self._root), link.readlink())
            target = UNPACKED / os.path.normpath(place).lstrip("/")
            link.unlink()
            link.symlink_to(target)
        constants = _CONSTANTS | {
            "DB_HOST": f"localhost:{self._socket}",
            "WP_HOME": self.origin,
            "WP_SITEURL": self.origin,
        }
        (self._root / "wp-config.php").write_text(
            f"<?php foreach ({_php_literal(constants)} as $name => $value) define($name, $value);\n"
            "$table_prefix = 'wp_'; require_once ABSPATH . 'wp-settings.php';"
        )

    @property
    def _of_the_database(self):
        return [
            "--no-defaults",
            f"--basedir={UNPACKED}/usr",
            f"--datadir={self._folder}/db",
            f"--user={getpass.getuser()}",
        ]

    @property
    def _php(self):
        extensions = [next(UNPACKED.glob(f"usr/lib/php/*/{name}.so")) for name in ("mysqlnd", "mysqli")]
        options = [*(f"extension={path}" for path in extensions), "display_errors=0", "sendmail_path=true"]
        return ["php", *(f"-d{option}" for option in [*options, "opcache.enable_cli=1"])]

    def _run(self, command, script=None):
        done = subprocess.run(command, input=script, env=self._env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_database(self):
        command = [
            UNPACKED / "usr/sbin/mariadbd",
            *self._of_the_database,
            "--skip-networking",
            f"--socket={self._socket}",
        ]
        self._database = subprocess.Popen(command, env=self._env, stderr=subprocess.DEVNULL)
        wait_for(lambda: _responses(socket.AF_UNIX, self._socket))

    def stop_database(self):
        self._database.terminate()
        self._database.wait()

    def call(self, code, given=None, before=""):
        """Runs PHP with WordPress loaded, and returns what it prints."""
        host = _php_literal(self.origin.removeprefix("http://"))
        loading = f"$_SERVER['HTTP_HOST'] = {host}; {before} require {_php_literal(f'{self._root}/wp-load.php')};"
        return self._run(self._php, f"<?php {loading} $given = {_php_literal(given)}; {code}")

    def publish(self, posts):
        """Returns their URLs."""
        return self.call(_PUBLISH, posts).split()

    def upload(self, name, content):
        """Returns its URL."""
        (self._root / "wp-content" / name).write_text(content)
        return f"{self.origin}/wp-content/{name}"

    def switch_theme(self, name):
        self.call("switch_theme($given);", name)

    def edit(self, url, content):
        self.call("wp_update_post(['ID' => url_to_postid($given[0]), 'post_content' => $given[1]]);", [url, content])

    def close(self):
        for process in filter(None, (self._server, self._database)):
            process.kill()
            process.wait()
        self._sockets.cleanup()


def _responses(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0

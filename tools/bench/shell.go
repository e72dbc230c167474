package main

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// shell runs scripts as root on the bare script's nodes.
type shell struct{ key ssh.Signer }

func newShell() (shell, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return shell{}, err
	}
	key, err := ssh.NewSignerFromKey(private)
	return shell{key}, err
}

func (s shell) authorizedKey() string { return string(ssh.MarshalAuthorizedKey(s.key.PublicKey())) }

func (s shell) run(address, script string) error {
	client, err := ssh.Dial("tcp", net.JoinHostPort(address, "22"), &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(s.key)}, Timeout: 10 * time.Second,
		HostKeyCallback: ssh.InsecureIgnoreHostKey(), //nolint:gosec // a server that this run has just made, on the lab
	})
	if err != nil {
		return err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	session.Stdin = strings.NewReader(script)
	if output, err := session.CombinedOutput(`bash -c "$(cat)"`); err != nil {
		return fmt.Errorf("on %s: %w\n%s", address, err, output)
	}
	return nil
}

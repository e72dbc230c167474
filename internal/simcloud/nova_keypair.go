package simcloud

import "net/http"

// placeholderKey is well formed but all zeros: nobody holds a private half.
const placeholderKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

// keypair belongs to a user, not to a project.
type keypair struct {
	Name      string `json:"name"`
	PublicKey string `json:"public_key"`
	Type      string `json:"type"`
	UserID    string `json:"user_id"`
}

func (u *user) addKeypair(name, publicKey string) *keypair {
	u.keypairs[name] = &keypair{Name: name, PublicKey: publicKey, Type: "ssh", UserID: u.id}
	return u.keypairs[name]
}

func serveKeypairs(s *service) {
	s.handle("POST /v2.1/os-keypairs", http.StatusCreated, createKeypair)
	s.handle("GET /v2.1/os-keypairs/{id}", http.StatusOK, func(r *request) (any, error) {
		k, err := findKeypair(r)
		return object{"keypair": k}, err
	})
	s.handle("DELETE /v2.1/os-keypairs/{id}", http.StatusNoContent, func(r *request) (any, error) {
		_, err := findKeypair(r)
		delete(r.user.keypairs, r.id())
		return nil, err
	})
}

func findKeypair(r *request) (*keypair, error) {
	k, ok := r.user.keypairs[r.id()]
	if !ok {
		return nil, refuse(http.StatusNotFound, "Keypair %s not found for user %s", r.id(), r.user.id)
	}
	return k, nil
}

func createKeypair(r *request) (any, error) {
	in := keypair{PublicKey: placeholderKey}
	if err := unwrap(r.body, "keypair", &in, unexpectedProperty); err != nil {
		return nil, err
	}
	if _, ok := r.user.keypairs[in.Name]; ok {
		return nil, refuse(http.StatusConflict, "Key pair '%s' already exists.", in.Name)
	}
	return object{"keypair": r.user.addKeypair(in.Name, in.PublicKey)}, nil
}
